// The figures behind the views. They depend on what the reader chooses, so the page computes them.
'use strict';

const mean = (values) => sum(values) / values.length;

function median(values) {
  const sorted = [...values].sort((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

const ratioOf = (before, after) => (before === after ? 1 : after / before);

// A difference that is there, but too small to count.
const isBlurred = (a, b) => a.value !== b.value && isTie(a, b);

// The error of a sum of changes. As in MeanRatio, the errors of one kernel's rows add up in full,
// those of different kernels as squares, and a row that is the same on both sides has none.
class SumError {
  constructor(errorOf) {
    this.errorOf = errorOf;
    this.byKernel = new Map();
  }

  add({kernelKey}, before, after) {
    if (before.value === after.value && before.error === after.error) return;
    const error = this.errorOf(before) + this.errorOf(after);
    if (error > 0) this.byKernel.set(kernelKey, (this.byKernel.get(kernelKey) || 0) + error);
  }

  total() { return Math.sqrt(sum([...this.byKernel.values()].map((error) => error * error))); }
}

// A geometric mean of ratios, whose `error` is a share of it.
class MeanRatio {
  constructor() {
    this.logSum = 0;
    this.count = 0;
    this.errors = new SumError(({value, error}) => error / value);
  }

  add(launch, before, after) {
    this.logSum += Math.log(after.value / before.value);
    this.count++;
    this.errors.add(launch, before, after);
  }

  result() {
    const log = {value: this.logSum, error: this.errors.total()};
    const count = this.count || 1;
    const tie = isTie(log, {value: 0, error: 0});
    return {ratio: Math.exp(log.value / count), error: log.error / count, tie};
  }
}

// Positive where `after` is worse. Changes from or to zero lie beyond all others, the larger first.
function harm(metric, before, after) {
  const log = Math.log(ratioOf(before, after));
  const rise = Math.abs(log) === Infinity ? Math.sign(log) * 1000 + after - before : log;
  return metric.higherIsBetter ? -rise : rise;
}

// The launches of each league, with its title. Finished code has a baseline that other code lacks.
function findGroups(launches, revision) {
  return distinct(launches.map((launch) => launch.group)).flatMap((group) => {
    const all = launches.filter((launch) => launch.group === group);
    const finished = all.filter((launch) => launch.reallocated(revision));
    const others = all.filter((launch) => !launch.reallocated(revision));
    const ran = others.some((launch) => launch.series.some((series) => series.ok(revision)));
    if (finished.length === 0 || !ran) return [[group, all]];
    return [[group, others], [`${group}, finished code`, finished]];
  });
}

// One scheduler against another, on the launches where neither did other work.
function findStanding(launches, scheduler, baseline, revision) {
  const counted = launches.filter(
    (one) => !one.otherWork(scheduler, revision) && !one.otherWork(baseline, revision));
  if (counted.length === 0) return {scheduler, launches: 0};
  const cycles = (launch, whose) => {
    const {value, error} = launch.estimate(whose, 'cycles', revision);
    return {value: Math.max(value, 1), error};
  };
  const geomean = new MeanRatio();
  const ratios = counted.map((launch) => {
    const [base, own] = [cycles(launch, baseline), cycles(launch, scheduler)];
    geomean.add(launch, base, own);
    return isTie(base, own) ? 1 : own.value / base.value;
  });
  const column = (name) => counted.map((one) => one.value(scheduler, name, revision));
  const wins = ratios.filter((ratio) => ratio < 1 - DATA.drawMargin).length;
  const losses = ratios.filter((ratio) => ratio > 1 + DATA.drawMargin).length;
  const worst = ratios.reduce((a, b) => Math.max(a, b));
  return {
    scheduler,
    launches: counted.length,
    otherBackEnd: counted.some(
      (one) => one.backEnd(scheduler, revision) !== one.backEnd(baseline, revision)),
    ...geomean.result(),
    wins,
    losses,
    ties: counted.length - wins - losses,
    overBound: median(column('lower_bound').map(
      (bound, i) => cycles(counted[i], scheduler).value / Math.max(bound, 1))),
    waves: mean(column('waves')),
    registers: mean(column('registers')),
    spills: sum(column('spills')),
    worst,
    worstLaunch: worst > 1 ? counted[ratios.indexOf(worst)] : undefined,
  };
}

// As reports/results/league.cc: only launches that every scheduler ran count. A row that did other
// work is left out for its scheduler, and if it is the baseline's, for all.
function findLeague(launches, revision, wantedBaseline) {
  const ran = (launch, scheduler) => !Number.isNaN(launch.value(scheduler, 'cycles', revision));
  const schedulers = schedulersAt(revision, launches)
    .filter((scheduler) => launches.some((launch) => ran(launch, scheduler)));
  const complete = launches.filter((launch) => schedulers.every((one) => ran(launch, one)));
  const baseline = chooseBaseline(schedulers, wantedBaseline);
  const shared = schedulers.length > 0 ?
    complete.filter((launch) => !launch.otherWork(baseline, revision)) : [];
  const standings = schedulers.map((one) => findStanding(shared, one, baseline, revision));
  const ranked = standings.filter((standing) => standing.launches > 0)
    .sort((a, b) => a.ratio - b.ratio);
  const first = ranked.filter(({scheduler}) => {
    const {launches: count, tie} = findStanding(shared, scheduler, ranked[0].scheduler, revision);
    return count > 0 && tie;
  });
  return {
    baseline, shared, standings, ranked, first,
    otherWork: schedulers.length > 0 ? complete.length - shared.length : 0,
  };
}

// One metric between two revisions, over the rows that have it in both. A row that did other work
// in only one of them is left out. `moved` has no ties, but the totals and the mean do.
function findChange(allSeries, metric, from, to) {
  const change = {shared: 0, before: 0, after: 0, helped: 0, hurt: 0, tied: 0, leftOut: 0};
  const moved = [];
  const geomean = new MeanRatio();
  const totalError = new SumError(({error}) => error);
  for (const series of allSeries) {
    const [old, now] = [series.estimate(metric.name, from), series.estimate(metric.name, to)];
    const [before, after] = [old.value, now.value];
    if (Number.isNaN(before + after)) continue;
    if (series.otherWork(from) !== series.otherWork(to)) {
      change.leftOut++;
      continue;
    }
    change.shared++;
    change.before += before;
    change.after += after;
    totalError.add(series.launch, old, now);
    if (before > 0 && after > 0) geomean.add(series.launch, old, now);
    if (isTie(old, now)) {
      if (before !== after) change.tied++;
      continue;
    }
    const row = {series, before, after, harm: harm(metric, before, after)};
    change[row.harm > 0 ? 'hurt' : 'helped']++;
    moved.push(row);
  }
  if (metric.rate && change.shared > 0) {
    change.before /= change.shared;
    change.after /= change.shared;
  }
  const totalTie =
    isBlurred({value: change.before, error: totalError.total()}, {value: change.after, error: 0});
  return {...change, moved, totalTie, geomean: geomean.result()};
}

// How many rows have another hash in this column. The hash of a row that failed early is empty.
function countRehashed(allSeries, column, from, to) {
  return allSeries.filter((series) => {
    const track = series.track(column);
    return track[from] > 0 && track[to] > 0 && track[from] !== track[to];
  }).length;
}

// What besides the scheduler differs between two revisions.
function otherCauses(allSeries, from, to) {
  return ['model', 'launch', 'input'].filter((hash) => countRehashed(allSeries, hash, from, to));
}

// What can happen to a row besides a change in its figures, the worst first.
const FATES = ['newly fails', 'lost', 'mended', 'gained'];

// The rows that have a fate, as {series, fate}.
function findFates(allSeries, from, to) {
  const found = [];
  for (const series of allSeries) {
    // 0 is a row that ran, more is one that failed, and NaN is none.
    const {[from]: before, [to]: after} = series.track('message');
    if (before === 0 && after === 0) continue;
    const fate = [after > 0 && !(before > 0), before >= 0 && !(after >= 0),
      before > 0 && after === 0, !(before >= 0) && after === 0].indexOf(true);
    if (fate >= 0) found.push({series, fate: FATES[fate]});
  }
  return found.sort((a, b) => FATES.indexOf(a.fate) - FATES.indexOf(b.fate));
}

// One scheduler's course. Each revision is compared with the last that has a value, over the rows
// that both have, so kernels that come and go do not move the index. They do make a step.
function findTrend(allSeries, metric, revisions) {
  const tracks = allSeries.map((series) => series.track(metric.name));
  const trend = {totals: [], index: [], steps: []};
  let measured;
  let level = 1;
  revisions.forEach((to, i) => {
    const values = tracks.map((track) => track[to]).filter((value) => !Number.isNaN(value));
    if (i > 0) {
      const from = values.length > 0 && measured !== undefined ? measured : revisions[i - 1];
      const change = findChange(allSeries, metric, from, to);
      const causes = otherCauses(allSeries, from, to);
      const fates = findFates(allSeries, revisions[i - 1], to);
      const moved = change.moved.filter(
        ({before, after}) => Math.abs(ratioOf(before, after) - 1) > DATA.drawMargin);
      if (moved.length + fates.length > 0 || causes.includes('model')) {
        trend.steps.push({...change, moved, fates, from, to, causes});
      }
      level *= change.geomean.ratio;
    }
    if (values.length > 0) measured = to;
    trend.totals.push(values.length > 0 ? (metric.rate ? mean : sum)(values) : null);
    trend.index.push(values.length > 0 ? Math.round(1e8 * (level - 1)) / 1e6 + 0 : null);
  });
  return trend;
}
