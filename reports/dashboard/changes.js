// The views of several revisions: History and Compare.
'use strict';

const STEP_SIZE = `more than ${100 * DATA.drawMargin}% and more than its error`;
const KERNELS_AT_FIRST = 3;

function trendsOf(allSeries, metric, revisions) {
  return distinct(allSeries.map((series) => series.scheduler)).map((scheduler) => ({
    scheduler,
    ...findTrend(allSeries.filter((series) => series.scheduler === scheduler), metric, revisions),
  })).filter(({totals, steps}) => steps.length > 0 || totals.some((total) => total !== null));
}

// `columns` say how far each step went.
function stepTable(trends, columns) {
  const steps = trends.flatMap(
    ({scheduler, steps: own}) => own.map((step) => ({...step, scheduler})));
  if (steps.length === 0) return note(`No row failed, came, went or moved by ${STEP_SIZE}.`);
  const revisionCell = ({from, to, scheduler}) =>
    compareLink(revisionText(to), from, to, {scheduler});
  return table('steps', [
    textColumn('revision', (step) => String(step.to), revisionCell),
    textColumn('date', (step) => REVISIONS[step.to].date.slice(0, 10)),
    textColumn('scheduler', (step) => step.scheduler),
    ...columns,
    textColumn('also changed', (step) => step.causes.join(),
      (step) => step.causes.map((cause) => tag(cause))),
  ], steps, '-revision');
}

// A lost row has its figures in the older run.
const rowLink = ({series, fate}, from, to) => (fate === 'lost' ?
  kernelLink(series.launch, from, {allSeries: [series]}) :
  kernelLink(series.launch, to, {from, allSeries: [series]}));

// Names every kernel of a step: those with a bad fate, then those that moved furthest. The rest of
// a long list is made when the reader opens it.
function stepKernels({moved, fates, from, to}) {
  const isBad = ({fate}) => FATES.indexOf(fate) < 2;
  const rows = [...fates.filter(isBad),
    ...[...moved].sort((a, b) => Math.abs(b.harm) - Math.abs(a.harm)),
    ...fates.filter((row) => !isBad(row))];
  const list = (some) => el('ul', {}, some.map((row) => el('li', {className: 'named'},
    rowLink(row, from, to), TARGETS.length > 1 && tag(row.series.target),
    row.series.launch.variant && tag(row.series.launch.variant),
    row.fate ? tag(row.fate, row.series.message(to)) : changeText(row.before, row.after))));
  const rest = rows.slice(KERNELS_AT_FIRST);
  const more = rest.length > 0 && folded(`${numberText(rest.length)} more`);
  if (more) more.addEventListener('toggle', () => more.append(list(rest)), {once: true});
  return [list(rows.slice(0, KERNELS_AT_FIRST)), more];
}

function historyView(controls) {
  const revisions = controls.branch();
  const metric = controls.metric();
  const launches = controls.launches().filter((one) => one.lastSeen(revisions) !== undefined);
  if (revisions.length < 2) return [note('A history needs two runs on a branch.')];
  if (launches.length === 0) return noMatch();
  const trends = trendsOf(launches.flatMap((launch) => launch.series), metric, revisions);
  const shift = metric.summed ? changeColumn('total', metric, (step) => [step.before, step.after]) :
    ratioColumn('geomean', metric, (step) => step.geomean);
  const fateCount = (name, fate) =>
    numberColumn(name, (step) => step.fates.filter((row) => row.fate === fate).length);
  const columns = [
    {...shift, cell: (step) => step.shared > 0 && shift.cell(step)},
    numberColumn('helped', (step) => step.helped),
    numberColumn('hurt', (step) => step.hurt),
    fateCount('fail', 'newly fails'),
    fateCount('lost', 'lost'),
    textColumn('kernels', (step) => step.moved.length + step.fates.length, stepKernels),
  ];
  const retired = launches.filter((one) => !one.present(revisions.at(-1))).length;
  return [
    note(censusText(launches, revisions.at(-1)),
      retired > 0 && `, and ${numberText(retired)} that ended earlier`, '.'),
    metric.summed ? historyPlot(`total ${metric.name}`, revisions, trends, 'totals') :
      historyPlot(`change in ${metric.name}, %`, revisions, trends, 'index'),
    note(!metric.summed && 'The geometric mean, over the kernels that each two revisions share. ',
      `${metric.higherIsBetter ? 'Higher' : 'Lower'} is better. `,
      `A marker is a step: a row failed, came, went or moved by ${STEP_SIZE}. `,
      'Click to compare a revision with the one before.'),
    heading('Steps'),
    stepTable(trends, columns),
  ];
}

// The rows that only one revision has figures for.
function fateTable(allSeries, from, to) {
  const rows = findFates(allSeries, from, to);
  if (rows.length === 0) return {};
  const counts = FATES.map((fate) => [fate, rows.filter((row) => row.fate === fate).length]);
  const columns = [
    ...launchColumns((row) => row.series.launch, (row) => rowLink(row, from, to)),
    textColumn('scheduler', (row) => row.series.scheduler),
    textColumn('fate', (row) => row.fate, (row) => tag(row.fate)),
    {...textColumn('message', (row) => row.series.message(to)), className: 'text message'},
  ];
  return {
    summary: counts.filter(([, count]) => count > 0).map(([fate, count]) => ` ${count} ${fate}.`),
    elements: [heading('Failed, lost and gained'), table('fates', columns, rows)],
  };
}

// The run before this one on its branch, or else the last of the main branch or any other.
function predecessor(revision) {
  const candidates = [...revisionsOn(REVISIONS[revision].branch).filter((one) => one < revision)
    .reverse(), ...revisionsOn(BRANCHES[0]).filter((one) => one < revision).reverse()];
  return candidates.length > 0 ? candidates[0] : Math.max(revision - 1, 0);
}

function compareView(controls) {
  if (REVISIONS.length < 2) return [note('A comparison needs two runs.')];
  const all = [...REVISIONS.keys()];
  const asked = controls.state.get('branch');
  const onBranch = revisionsOn(BRANCHES.includes(asked) ? asked : BRANCHES[0]);
  const newest = (onBranch.length > 1 || BRANCHES.includes(asked) ? onBranch : all).at(-1);
  const named = revisionNamed(controls.state.get('to'));
  const from = controls.revision('from', all, predecessor(named >= 0 ? named : newest));
  const to = controls.revision('to', all, newest);
  const scheduler = controls.choose('scheduler', ['all', ...SCHEDULERS]);
  const metric = controls.metric();
  const launches = controls.launches().filter((one) => one.present(from) || one.present(to));
  if (launches.length === 0) return noMatch();
  const allSeries = launches.flatMap((launch) => launch.series)
    .filter((series) => scheduler === 'all' || series.scheduler === scheduler);

  const changes = METRICS.map((one) => ({metric: one, ...findChange(allSeries, one, from, to)}));
  const {moved, shared, tied, leftOut} = changes[METRICS.indexOf(metric)];
  const totalColumns = [
    textColumn('metric', (row) => row.metric.name,
      ({metric: {name}}) =>
        el('a', {id: uniqueId('metric', name), href: addressWith({metric: name})}, name)),
    ...['before', 'after'].map((name) => numberColumn(name, (row) => row[name])),
    {
      name: 'total',
      value: (row) => harm(row.metric, row.before, row.after),
      cell: (row) => changeCell(row.metric, row.before, row.after, row.totalTie),
    },
    {
      name: 'geomean',
      value: (row) => (row.metric.summed ? NaN : row.geomean.ratio),
      cell: (row) => !row.metric.summed &&
        ratioColumn('', row.metric, (one) => one.geomean).cell(row),
    },
    ...['helped', 'hurt', 'tied'].map((name) => numberColumn(name, (row) => row[name])),
  ];
  const rowColumns = [
    ...launchColumns((row) => row.series.launch, (row) => rowLink(row, from, to)),
    textColumn('scheduler', (row) => row.series.scheduler),
    ...['before', 'after'].map((name) => numberColumn(name, (row) => row[name])),
    changeColumn('change', metric, (row) => [row.before, row.after]),
  ];
  const fates = fateTable(allSeries, from, to);
  return [
    otherCauses(allSeries, from, to).map((hash) => warning(
      `The ${hash} changed in ${countText(countRehashed(allSeries, hash, from, to), 'row')}, ` +
      'so what differs there is not the scheduler’s doing alone.')),
    leftOut > 0 && warning(`Left out: ${countText(leftOut, 'row')} that did other work in only ` +
      `one of the revisions. To compare such rows, ${DATA.otherWorkAdvice}.`),
    note(`${censusText(launches, to)}, and ${censusText(launches, from)}. `,
      shared > 0 ? `${countText(shared, 'row')}, one for each launch and scheduler, ` :
        'No row ', `${shared > 1 ? 'have' : 'has'} ${metric.name} in both.`, fates.summary),
    shared > 0 && [
      table('totals', totalColumns,
        changes.filter((row) => row.metric === metric || row.moved.length + row.tied > 0)),
      note('Metrics that no row changed are left out. A hit rate is the mean of its rows.'),
      heading(`Changes in ${metric.name}, worst first`),
      moved.length > 0 ? table('moved', rowColumns, moved, '-change') : note('None.'),
    ],
    tied > 0 && note(`${countText(tied, 'row')} moved within the error.`),
    fates.elements,
  ];
}
