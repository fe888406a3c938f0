// The page of one launch.
'use strict';

function figureTable(allSeries, revision) {
  // As in reports/results/ranking.cc, a row that did other work is not ranked, nor is the vendor's
  // back end among rows that have ours.
  const otherWork = (series) => series.ok(revision) && series.otherWork(revision);
  const alike = allSeries.filter((one) => one.ok(revision) && !otherWork(one));
  const isOurs = (series) => series.backEnd(revision) === 'ours';
  const ranked = alike.some(isOurs) ? alike.filter(isOurs) : alike;
  const apart = (series) => alike.includes(series) && !ranked.includes(series);
  const cycles = (series) => series.estimate('cycles', revision);
  const [best] = ranked.map(cycles).sort((a, b) => a.value - b.value);
  const bestIsOpen = ranked.some((series) => isBlurred(best, cycles(series)));
  const overBest = (series) => (ranked.includes(series) ?
    [best.value, cycles(series).value, bestIsOpen && isTie(best, cycles(series))] : [NaN, NaN]);
  const error = (series) => cycles(series).error / cycles(series).value;
  const figure = (name) => numberColumn(name, (series) => series.value(name, revision));
  const remark = (series) => series.message(revision) || series.text('limited_by', revision);
  return table('figures', [
    textColumn('scheduler', (series) => series.scheduler,
      (series) => [series.scheduler, !series.ok(revision) && tag('failed'),
        apart(series) && tag('other back end', OTHER_BACK_END),
        otherWork(series) && otherWorkTag()]),
    figure('cycles'),
    ...unlessEmpty(numberColumn('error', error, errorText), allSeries),
    changeColumn('over best', CYCLES, overBest),
    ...['latency', 'registers', 'peak_live', 'spills', 'fills', 'instructions', 'waves']
      .map(figure),
    {...textColumn('limited by', remark), className: 'text message'},
  ], allSeries, '+cycles');
}

function memorySection(allSeries, revision) {
  const column = (name, text) => numberColumn(name, (series) => series.value(name, revision), text);
  const figures = [column('dram_bytes'), ...HIT_RATES.map((name) => column(name, shareText))]
    .flatMap((one) => unlessEmpty(one, allSeries));
  if (figures.length === 0) return [];
  const columns = [textColumn('scheduler', (series) => series.scheduler), ...figures];
  return [heading('Memory'), table('memory', columns, allSeries)];
}

// `allSeries` all ran.
function stallSection(allSeries, revision) {
  const names = causeNames(DATA.causes);
  const cycles = (series) => series.value('cycles', revision);
  const shares = (series) => {
    const stalls = DATA.causes.map((cause) => series.value(`stall_${cause}`, revision) || 0);
    return [Math.max(0, 1 - sum(stalls)), ...stalls];
  };
  const sorted = [...allSeries].sort((a, b) => cycles(a) - cycles(b));
  const columns = names.map((name, cause) => ({
    ...numberColumn(name, (series) => shares(series)[cause], shareText),
    label: causeSwatch(cause, name),
  })).filter((column) => sorted.some((series) => column.value(series) > 0));
  if (columns.length < 2) return [];
  return [
    heading('Stalls'),
    el('div', {className: 'stalls'}, sorted.map((series) => [el('span', {}, series.scheduler),
      stallBar(names, shares(series), cycles(series) / cycles(sorted.at(-1)))])),
    table('shares', [textColumn('scheduler', (series) => series.scheduler), ...columns], sorted),
    note('A bar is as long as the launch’s cycles, and divided as the resident waves spent them.'),
  ];
}

// The pages that `explain` wrote of this launch, those of this run first.
function pageLinks(launch, revision) {
  const isCurrent = (page) => launch.series.some((series) => explains(page, series, revision));
  const rowText = ({scheduler, cycles}) => `${scheduler}, ${numberText(cycles)} cycles`;
  return [...launch.pages].sort((a, b) => isCurrent(b) - isCurrent(a)).map((page) =>
    el('p', {className: 'verdict'}, 'Why, instruction by instruction: ',
      el('a', {className: 'page', href: page.address}, page.rows.map(rowText).join(' against ')),
      !isCurrent(page) && tag('of another run')));
}

// The target's steps, below whatever else limits this kernel. Results do not tell of --set or of a
// user's target, so where the rows contradict the steps, only the rows' own waves are drawn.
function occupancySteps(points, all) {
  const limited = points.filter(({limit}) => limit === 'shared' || limit === 'uniform_registers');
  const ceiling = limited.length > 0 ? Math.max(...limited.map((point) => point.waves)) : Infinity;
  const steps = all.map(([most, waves]) => [most, Math.min(waves, ceiling)]);
  const agrees = ({registers, waves}) =>
    (steps.find(([most]) => registers <= most) || [])[1] === waves;
  if (points.every(agrees)) return steps;
  return points.map(({registers, waves}) => [registers, waves]).sort((a, b) => a[0] - b[0]);
}

// With the launch's other register caps, if the run swept them.
function registerSection(launch, revision, ran) {
  const points = LAUNCHES.filter((other) => other.family === launch.family)
    .flatMap((other) => other.series).filter((series) => series.ok(revision))
    .map((series) => ({
      scheduler: series.scheduler,
      variant: series.launch.variant,
      registers: series.value('registers', revision),
      cycles: series.value('cycles', revision),
      error: series.estimate('cycles', revision).error,
      waves: series.value('waves', revision),
      limit: series.text('limited_by', revision),
    }))
    .filter((point) => !Number.isNaN(point.registers + point.cycles));
  if (points.length === 0) return [];
  const steps = occupancySteps(points, DATA.steps[ran.value('steps', revision)]);
  return [heading('Cycles against registers'), registerPlot(points, steps)];
}

function kernelView(controls) {
  const parts = ['workload', 'kernel', 'target', 'variant'];
  const launch = LAUNCHES.find(
    (one) => parts.every((part) => one[part] === (controls.state.get(part) || '')));
  if (!launch) return [note('This page has no such kernel. It may have been renamed or hidden.')];
  const title = el('h2', {className: 'kernel'}, launch.name);
  const onBranch = controls.branch();
  const last = launch.lastSeen(onBranch);
  if (last === undefined) return [title, note('It never ran on this branch.')];
  const asked = controls.revision('revision', onBranch, last);
  const revision = launch.lastSeen(onBranch.filter((other) => other <= asked));
  if (revision === undefined) return [title, note('It had not yet run at this revision.')];

  const ran = launch.series.filter((series) => series.ok(revision));
  const [grid, block, assumed] =
    ['grid', 'block', 'assumed'].map((column) => ran.length > 0 && ran[0].text(column, revision));
  const facts = [launch.workload, launch.target, launch.variant, grid && `grid ${grid}`,
    block && `block ${block}`, REVISIONS.length > 1 && `in ${revisionText(revision)}`];
  const elements = [
    title,
    fullName(launch.name, launch.signature, launch.kernel),
    note(facts.filter(Boolean).join(' · '), last !== onBranch.at(-1) && ended(last)),
    assumed && note(`Assumed: ${assumed}`),
    revision !== asked &&
      note(`It was not in this run. The figures are from ${revisionText(revision)}.`),
    pageLinks(launch, revision),
    figureTable(launch.series.filter((series) => series.present(revision)), revision),
    ran.length > 0 && [memorySection(ran, revision), stallSection(ran, revision),
      registerSection(launch, revision, ran[0])],
  ];
  if (onBranch.length > 1) {
    const metric = controls.metric();
    const errorsOf = ({scheduler}) =>
      onBranch.map((one) => launch.estimate(scheduler, metric.name, one).error);
    const trends = trendsOf(launch.series, metric, onBranch)
      .map((trend) => ({...trend, errors: errorsOf(trend)}));
    const ends = ({scheduler, from, to}) => ({
      before: launch.value(scheduler, metric.name, from),
      after: launch.value(scheduler, metric.name, to),
    });
    elements.push(heading(`History of ${metric.name}`),
      historyPlot(metric.name, onBranch, trends, 'totals'),
      stepTable(trends, [
        ...['before', 'after'].map((name) => numberColumn(name, (step) => ends(step)[name])),
        changeColumn('change', metric, (step) =>
          [...step.shared > 0 ? [step.before, step.after] : [NaN, NaN], step.totalTie]),
        textColumn('fate', (step) => step.fates.map(({fate}) => fate).join(),
          (step) => step.fates.map(({fate, series}) => tag(fate, series.message(step.to)))),
      ]));
  }
  return elements;
}
