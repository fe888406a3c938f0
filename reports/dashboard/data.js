// The runs that dashboard.cc wrote into the page. A revision is a position in REVISIONS.
'use strict';

const DATA = JSON.parse(byId('runs').textContent);
const REVISIONS = DATA.revisions;

const HIT_RATES = ['l1', 'mid', 'l2', 'l3'].map((cache) => `${cache}_hit_rate`);

// For each of DATA.texts, whether a row that assumed it did other work than its kernel's others.
const OTHER_WORK = DATA.texts.map((text) => text.split(' ').includes(DATA.otherWork));

// Counts that are often zero have no geometric mean, so they are summed. A sum of rates
// means nothing, so their total is their mean.
const METRICS = [
  {name: 'cycles'},
  {name: 'latency'},
  {name: 'waves', higherIsBetter: true},
  {name: 'registers'},
  {name: 'uniform_registers', summed: true},
  {name: 'peak_live'},
  {name: 'spills', summed: true},
  {name: 'fills', summed: true},
  {name: 'executed_spills', summed: true},
  {name: 'executed_fills', summed: true},
  {name: 'register_spills', summed: true},
  {name: 'instructions'},
  {name: 'executed'},
  {name: 'llc_registers'},
  {name: 'llc_spills', summed: true},
  {name: 'llc_waves', higherIsBetter: true},
  {name: 'dram_bytes'},
  ...HIT_RATES.map((name) => ({name, higherIsBetter: true, rate: true})),
  {name: 'schedule_us', summed: true},
].filter(({name}) => name === 'cycles' || DATA.tracks[name].series.some(Boolean));

// See Track in dashboard.cc. Where there is no value, the result has NaN.
function decodeTrack(text, scale) {
  const values = new Float64Array(REVISIONS.length);
  let base = 0;
  let value = NaN;
  let next = 0;
  for (let i = 0; i < text.length;) {
    let code = 0;
    for (let weight = 1, digit = 32; digit >= 32; weight *= 32) {
      digit = text.charCodeAt(i++) - 63;
      code += weight * (digit & 31);
    }
    if (code & 1) {
      values.fill(value, next, next += (code - 1) / 2);
    } else {
      if (code > 0) base += code & 2 ? (code - 2) / 4 : -code / 4;
      values[next++] = value = code > 0 ? base / scale : NaN;
    }
  }
  return values.fill(value, next);
}

// The rows of one key, over all revisions.
class Series {
  constructor({key, name, signature}, index) {
    [this.workload, this.kernel, this.target, this.scheduler, this.variant] = key;
    this.name = DATA.texts[name];
    this.signature = DATA.texts[signature];
    this.index = index;
    this.decoded = new Map();
  }

  track(column) {
    if (!this.decoded.has(column)) {
      const {series, scale} = DATA.tracks[column];
      this.decoded.set(column, decodeTrack(series[this.index], scale || 1));
    }
    return this.decoded.get(column);
  }

  value(column, revision) { return this.track(column)[revision]; }
  present(revision) { return !Number.isNaN(this.value('message', revision)); }
  ok(revision) { return this.value('message', revision) === 0; }
  text(column, revision) { return DATA.texts[this.value(column, revision)] || ''; }
  message(revision) { return this.text('message', revision); }
  backEnd(revision) { return this.text('back_end', revision); }

  otherWork(revision) { return Boolean(OTHER_WORK[this.value('assumed', revision)]); }

  // Only cycles have an error, and a missing one counts as 0.
  estimate(column, revision) {
    const error = column === 'cycles' && this.value('cycles_error', revision) || 0;
    return {value: this.value(column, revision), error};
  }
}

const isReallocatedSource = (scheduler) => scheduler.split('+')[0] === DATA.reallocatedSource;

// As choose_baseline() in reports/results/league.cc.
function chooseBaseline(schedulers, wanted) {
  const choices = [wanted, DATA.reallocatedSource, schedulers.find(isReallocatedSource), 'source'];
  return choices.find((one) => schedulers.includes(one)) || schedulers[0];
}

// A kernel on a target, under every scheduler.
class Launch {
  constructor({workload, kernel, target, name, signature}, words) {
    Object.assign(this, {workload, kernel, target, signature, variant: words.join(' ')});
    this.series = [];
    this.pages = [];
    // Launches meet in a league if they share a target and a point of a sweep.
    const swept = words.filter((word) => /^(max_registers|\w+\.[\w.]+)=/.test(word));
    this.swept = swept;
    this.group = [target, ...swept].join(' ');
    const uncapped = words.filter((word) => !word.startsWith('max_registers='));
    this.family = JSON.stringify([workload, kernel, target, uncapped]);
    this.kernelKey = JSON.stringify([workload, kernel]);
    this.name = name || workload;
    this.searched = [workload, kernel, name, signature, target, this.variant].join(' ')
      .toLowerCase();
  }

  under(scheduler, revision) {
    return this.series.find((one) => one.scheduler === scheduler && one.present(revision));
  }

  value(scheduler, column, revision) {
    const series = this.under(scheduler, revision);
    return series ? series.value(column, revision) : NaN;
  }

  estimate(scheduler, column, revision) {
    const series = this.under(scheduler, revision);
    return series ? series.estimate(column, revision) : {value: NaN, error: 0};
  }

  otherWork(scheduler, revision) {
    const series = this.under(scheduler, revision);
    return Boolean(series) && series.otherWork(revision);
  }

  backEnd(scheduler, revision) {
    const series = this.under(scheduler, revision);
    return series ? series.backEnd(revision) : '';
  }

  // Whether the input's order with our back end is a row of its own, as it is for finished code.
  reallocated(revision) {
    return this.series.some((one) => isReallocatedSource(one.scheduler) && one.present(revision));
  }

  present(revision) { return this.series.some((one) => one.present(revision)); }

  // The last of these revisions that has it, or undefined.
  lastSeen(revisions) {
    return revisions.findLast((revision) => this.present(revision));
  }
}

// A variant repeats the swept options of its scheduler, which do not make another launch.
function findLaunches(allSeries) {
  const optionKey = (scheduler, setting) => `${scheduler.split(':')[0]}:${setting.split('=')[0]}`;
  const options = new Set(distinct(allSeries.map((series) => series.scheduler)).flatMap(
    (scheduler) => scheduler.split(':').slice(1).map((setting) => optionKey(scheduler, setting))));
  const launches = new Map();
  for (const series of allSeries) {
    const words = series.variant.split(' ').filter(
      (word) => !word.includes('=') || !options.has(optionKey(series.scheduler, word)));
    const key = JSON.stringify([series.workload, series.kernel, series.target, words.join(' ')]);
    if (!launches.has(key)) launches.set(key, new Launch(series, words));
    series.launch = launches.get(key);
    series.launch.series.push(series);
  }
  return [...launches.values()];
}

const SERIES = DATA.series.map((entry, index) => new Series(entry, index));
const LAUNCHES = findLaunches(SERIES);
const SCHEDULERS = distinct(SERIES.map((series) => series.scheduler));
const TARGETS = distinct(LAUNCHES.map((launch) => launch.target));

// A page that `explain` wrote belongs to each launch that it has a row of.
for (const page of DATA.pages) {
  const known = page.rows.filter((row) => row.series >= 0);
  for (const launch of distinct(known.map((row) => SERIES[row.series].launch))) {
    launch.pages.push(page);
  }
}

// Whether the page shows the very row that this revision has.
function explains(page, series, revision) {
  return page.rows.some((row) => row.series === series.index &&
    row.cycles === series.value('cycles', revision) &&
    [DATA.texts[row.input], ''].includes(series.text('input', revision)));
}

const revisionsOn = (branch) => [...REVISIONS.keys()].filter((i) => REVISIONS[i].branch === branch);

// The one with the most runs first.
const BRANCHES = distinct(REVISIONS.map((revision) => revision.branch))
  .sort((a, b) => revisionsOn(b).length - revisionsOn(a).length);

// In the order of the results.
function schedulersAt(revision, launches = LAUNCHES) {
  const series = launches.flatMap((launch) => launch.series);
  return distinct(series.filter((one) => one.present(revision)).map((one) => one.scheduler));
}

function matching(launches, search) {
  const words = search.toLowerCase().split(/\s+/);
  return launches.filter((launch) => words.every((word) => launch.searched.includes(word)));
}
