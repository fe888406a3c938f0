// The charts. Schedulers differ in their dashes and markers as well as in colour.
'use strict';

const MARKERS = ['circle', 'triangle', 'rect', 'rectRot', 'star', 'crossRot', 'cross'];
const DASHES = [[], [7, 3], [2, 3], [9, 3, 2, 3]];
const SERIES_COLOURS = 6;

function schedulerStyle(scheduler) {
  const index = SCHEDULERS.indexOf(scheduler);
  const colour = themed(`series${index % SERIES_COLOURS}`);
  return {
    label: scheduler,
    borderColor: colour,
    backgroundColor: 'transparent',  // Markers often coincide.
    borderWidth: 2,
    borderDash: DASHES[index % DASHES.length],
    pointStyle: MARKERS[index % MARKERS.length],
  };
}

function axis(title, options) {
  const grid = {color: themed('rule'), borderColor: themed('rule')};
  return {title: {display: Boolean(title), text: title}, grid, ...options};
}

function plot(description, config) {
  Chart.defaults.color = themed('quiet');
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  Object.assign(Chart.defaults.plugins.legend.labels, {usePointStyle: true, boxHeight: 8});
  Object.assign(config.options, {animation: false, maintainAspectRatio: false, locale: 'en-US'});
  const canvas = el('canvas', {role: 'img', ariaLabel: description});
  // A chart takes its size from the page, so it waits until the view is there.
  queueMicrotask(() => canvas.isConnected && new Chart(canvas, config));
  return el('div', {className: 'plot'}, canvas);
}

function destroyPlots() {
  for (const chart of Object.values(Chart.instances)) chart.destroy();
}

// Draws a labelled line before the position of each mark on the x axis.
function eventMarks(marks) {
  const afterDatasetsDraw = ({ctx, chartArea, scales}) => {
    ctx.save();
    ctx.font = `12px ${Chart.defaults.font.family}`;
    ctx.textAlign = 'right';
    ctx.setLineDash([4, 4]);
    let labelled = -Infinity;
    for (const {position, labels, harmful} of marks) {
      ctx.strokeStyle = ctx.fillStyle = themed(harmful ? 'series2' : 'text');
      const x = (scales.x.getPixelForValue(position - 1) + scales.x.getPixelForValue(position)) / 2;
      ctx.stroke(new Path2D(`M ${x} ${chartArea.top} V ${chartArea.bottom}`));
      const width = Math.max(...labels.map((label) => ctx.measureText(label).width));
      if (x - width < labelled + 8) continue;
      labels.forEach((label, i) => ctx.fillText(label, x - 4, chartArea.top + 14 * (i + 1)));
      labelled = x;
    }
    ctx.restore();
  };
  return {id: 'eventMarks', afterDatasetsDraw};
}

// What a curve cannot show of the steps to this revision.
function eventsAt(revision, trends) {
  const steps = trends.flatMap((trend) => trend.steps.filter((step) => step.to === revision));
  const count = (fate) => new Set(steps.flatMap((step) => step.fates)
    .filter((row) => row.fate === fate).map((row) => row.series.launch)).size;
  const harms = [['failing', count('newly fails')], ['lost', count('lost')]]
    .filter(([, launches]) => launches > 0).map(([word, launches]) => `${launches} ${word}`);
  const remodelled = steps.some((step) => step.causes.includes('model'));
  return {labels: [...harms, ...remodelled ? ['model changed'] : []], harmful: harms.length > 0};
}

// Each point of a dataset with `errors` as {index, low, high}, unless it has no error.
function errorRanges({data, errors = []}) {
  return errors.flatMap((error, index) => {
    if (!(error > 0) || data[index] === null) return [];
    const value = typeof data[index] === 'number' ? data[index] : data[index].y;
    return [{index, low: value - error, high: value + error}];
  });
}

// The options that make an axis long enough for the error bars.
function errorLimits(datasets) {
  const ranges = datasets.flatMap(errorRanges);
  if (ranges.length === 0) return {};
  return {
    suggestedMin: Math.min(...ranges.map(({low}) => low)),
    suggestedMax: Math.max(...ranges.map(({high}) => high)),
  };
}

const ERROR_BARS = {
  id: 'errorBars',
  afterDatasetDraw({ctx, data, scales}, {index: dataset, meta}) {
    ctx.save();
    ctx.strokeStyle = data.datasets[dataset].borderColor;
    ctx.globalAlpha = 0.6;
    ctx.lineWidth = 1;
    for (const {index, low, high} of errorRanges(data.datasets[dataset])) {
      const {x} = meta.data[index];
      const [bottom, top] = [low, high].map((value) => scales.y.getPixelForValue(value));
      ctx.stroke(new Path2D(`M ${x - 3} ${top} h 6 m -3 0 V ${bottom} m -3 0 h 6`));
    }
    ctx.restore();
  },
};

// `trends` has one for each scheduler, whose `field` is drawn. Its steps get markers, and its
// `errors`, if it has them, bars.
function historyPlot(title, revisions, trends, field) {
  const marks = revisions.map((revision, position) => ({position, ...eventsAt(revision, trends)}));
  const datasets = trends.map((trend) => {
    const {errors} = trend;
    const stepped = new Set(trend.steps.map((step) => step.to));
    const pointRadius = revisions.map((revision) => (stepped.has(revision) ? 5 : 1));
    return {...schedulerStyle(trend.scheduler), data: trend[field], errors, pointRadius};
  });
  const tooltipTitle = ([{dataIndex}]) => {
    const {name, date} = REVISIONS[revisions[dataIndex]];
    return [name, date, ...marks[dataIndex].labels];
  };
  const onClick = (event, [point]) => {
    if (point && point.index > 0) {
      location.hash = compareLink('', revisions[point.index - 1], revisions[point.index]).hash;
    }
  };
  return plot(title, {
    type: 'line',
    data: {labels: revisions.map(revisionText), datasets},
    options: {
      interaction: {mode: 'index', intersect: false},
      onClick,
      scales: {
        x: axis('', {ticks: {maxRotation: 0, autoSkipPadding: 24}}),
        y: axis(title, {grace: '8%', ...errorLimits(datasets)}),
      },
      plugins: {tooltip: {usePointStyle: true, callbacks: {title: tooltipTitle}}},
    },
    plugins: [ERROR_BARS, eventMarks(marks.filter(({labels}) => labels.length > 0))],
  });
}

// A point has `scheduler`, `variant`, `registers`, `cycles` and their `error`. A step is
// [most registers, waves].
function registerPlot(points, steps) {
  const registers = points.map((point) => point.registers);
  const min = Math.max(0, 8 * Math.floor(Math.min(...registers) / 8) - 8);
  const max = 8 * Math.ceil(Math.max(...registers) / 8) + 8;
  const datasets = distinct(points.map((point) => point.scheduler)).map((scheduler) => {
    const own = points.filter((point) => point.scheduler === scheduler)
      .sort((a, b) => a.registers - b.registers);
    return {
      ...schedulerStyle(scheduler),
      data: own.map(({registers: x, cycles: y, variant}) => ({x, y, variant})),
      errors: own.map((point) => point.error),
      showLine: true,
      pointRadius: 6,
      pointHoverRadius: 8,
    };
  });
  datasets.push({
    label: 'waves',
    yAxisID: 'waves',
    data: steps.flatMap(
      ([x, y], i) => [{x: i > 0 ? steps[i - 1][0] + 0.5 : 0, y}, {x: x + 0.5, y}]),
    showLine: true,
    fill: 'start',
    borderColor: themed('quiet'),
    backgroundColor: themed('shade'),
    borderWidth: 1,
    pointStyle: 'rect',
    pointRadius: 0,
    pointHitRadius: 0,
  });
  const label = ({dataset, raw}) =>
    `${dataset.label} ${raw.variant}: ${numberText(raw.y)} cycles, ${raw.x} registers`;
  return plot('cycles against registers', {
    type: 'scatter',
    data: {datasets},
    options: {
      scales: {
        x: axis('registers', {min, max, ticks: {stepSize: 8}}),
        y: axis('cycles', {grace: '10%', ...errorLimits(datasets)}),
        waves: axis('waves on a core', {
          position: 'right', min: 0, grace: 1, grid: {display: false}, ticks: {stepSize: 8},
        }),
      },
      plugins: {tooltip: {filter: ({raw}) => 'variant' in raw, callbacks: {label}}},
    },
    plugins: [ERROR_BARS],
  });
}
