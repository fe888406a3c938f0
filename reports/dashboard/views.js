// The views of one revision: League and Kernels. Each takes the Controls and returns its elements.
'use strict';

const CYCLES = METRICS[0];

function colourKey() {
  const swatch = (className, text) => el('span', {className: `swatch ${className} level3`}, text);
  return [swatch('better', 'better'), ' ', swatch('worse', 'worse'), `. ≈ is ${TIE}`];
}

const OTHER_BACK_END = 'It has other registers and waits, and perhaps other instructions, ' +
  'so more than the order differs.';

const otherWorkTag = () => tag('other work',
  `Its waves did other work than those of the other rows. To rank it, ${DATA.otherWorkAdvice}.`);

function otherWorkNote({shared, otherWork, standings}) {
  const counts = [
    [otherWork, 'all, since the row is the baseline’s'],
    ...standings.map(({scheduler, launches}) => [shared.length - launches, scheduler]),
  ].filter(([count]) => count > 0)
    .map(([count, whose]) => `${launchesText(count)} for ${whose}`);
  return counts.length > 0 && note(`Left out where a row did other work: ${counts.join('; ')}. `,
    `To rank such rows, ${DATA.otherWorkAdvice}.`);
}

const NAMES = new Intl.ListFormat('en-GB');

// "3.2% fewer cycles than source", or that they tie.
function marginText({ratio, tie}, rival) {
  if (tie) return `ties with ${rival}`;
  const size = percentText(ratio).replace(/^[+−]/, '');
  return `takes ${size} ${ratio < 1 ? 'fewer' : 'more'} cycles than ${rival}`;
}

function verdictText({baseline, shared, ranked, first}, revision) {
  const [winner, ...others] = ranked.map((standing) => standing.scheduler);
  if (others.length === 0) return `Only ${winner} can be ranked.`;
  const against = (rival) => marginText(findStanding(shared, winner, rival, revision), rival);
  const tied = first.map((standing) => standing.scheduler);
  if (tied.length > 1) {
    return `No scheduler wins: ${NAMES.format(tied)} tie for first place.` +
      (tied.includes(baseline) ? '' : ` ${winner} ${against(baseline)}, the baseline.`);
  }
  const next = others[0] === baseline ? [] : [`${against(others[0])}, the runner-up`];
  return winner === baseline ? `${winner}, the baseline, wins: it ${next[0]}.` :
    `${winner} wins: it ${[`${against(baseline)}, the baseline`, ...next].join(', and ')}.`;
}

function leagueTable(group, launches, revision, wantedBaseline) {
  const league = findLeague(launches, revision, wantedBaseline);
  const {baseline, shared, otherWork, ranked} = league;
  if (shared.length === 0) {
    return [heading(group || 'No target'),
      otherWorkNote(league) || note('No launch ran under every scheduler.')];
  }
  // The heat map of this league's launches.
  const [{target, swept}] = launches;
  const words = distinct([...(currentState().get('search') || '').split(' '), ...swept]);
  const state = {...atRevision(revision), target, search: words.join(' ').trim() || undefined};
  const figure = (name, text) => numberColumn(name, (row) => row[name], text);
  const columns = [
    textColumn('scheduler', (row) => row.scheduler, (row) => [
      link(row.scheduler, {view: 'kernels', ...state, baseline, heat: `-${row.scheduler}`}),
      row.otherBackEnd && tag('other back end', OTHER_BACK_END),
    ]),
    ratioColumn('cycles', CYCLES, (row) => row),
    figure('wins'),
    figure('losses'),
    figure('ties'),
    ...unlessEmpty(numberColumn('error of cycles', (row) => row.error, errorText), ranked),
    numberColumn('over bound', (row) => row.overBound, percentText),
    ...['waves', 'registers'].map((name) => figure(name, (value) => value.toFixed(1))),
    figure('spills'),
    numberColumn('worst', (row) => row.worst, percentText),
    textColumn('on', (row) => (row.worstLaunch ? row.worstLaunch.name : ''),
      (row) => row.worstLaunch && kernelLink(row.worstLaunch, revision)),
  ];
  const leftOut = launches.length - shared.length - otherWork;
  return [
    heading(group || 'No target'),
    el('p', {className: 'verdict'}, verdictText(league, revision)),
    note(shared.length < launches.length && `${numberText(shared.length)} of its `,
      `${launchesText(launches.length)}, against ${baseline}.`,
      leftOut > 0 && ` Left out: ${numberText(leftOut)} that not every scheduler ran.`),
    table('league', columns, ranked, '+cycles'),
    otherWorkNote(league),
  ];
}

function leagueView(controls) {
  const revision = controls.revision('revision', controls.branch());
  const baseline = controls.baseline(schedulersAt(revision));
  const launches = controls.launches().filter((launch) => launch.present(revision));
  if (launches.length === 0) return noMatch();
  return [
    note(`${censusText(launches, revision)}.`),
    findGroups(launches, revision).map(
      ([group, members]) => leagueTable(group, members, revision, baseline)),
    note('Cycles are the geometric mean against the baseline. A win or a loss is by more than ',
      `${100 * DATA.drawMargin}% and more than the rows’ errors; ≈ is ${TIE}. `,
      '“Over bound” is the median distance from cycles that no order can beat. ',
      'Waves and registers are means, and spills the total.'),
  ];
}

function kernelsView(controls) {
  const onBranch = controls.branch();
  const revision = controls.revision('revision', onBranch);
  const schedulers = schedulersAt(revision);
  const baseline = controls.baseline(schedulers);
  const metric = controls.metric();
  const past = onBranch.filter((other) => other <= revision);
  const rows = controls.launches().map((launch) => ({launch, last: launch.lastSeen(past)}))
    .filter((row) => row.last !== undefined);
  if (rows.length === 0) return noMatch();

  // In other code than finished, the input's order has our back end anyway.
  const own = (launch, scheduler) => (isReallocatedSource(scheduler) &&
    !launch.reallocated(revision) && launch.backEnd('source', revision) === 'ours' ?
    scheduler.replace(DATA.reallocatedSource, 'source') : scheduler);
  const estimate = ({launch}, scheduler) =>
    launch.estimate(own(launch, scheduler), metric.name, revision);
  const value = (row, scheduler) => estimate(row, scheduler).value;
  const otherWork = ({launch}, scheduler) => launch.otherWork(own(launch, scheduler), revision);
  const otherBackEnd = ({launch}, scheduler) => {
    const [its, base] = [scheduler, baseline].map(
      (one) => launch.backEnd(own(launch, one), revision));
    return its !== '' && base !== '' && its !== base;
  };
  const standsApart = (row, scheduler) =>
    otherBackEnd(row, scheduler) || otherWork(row, scheduler) || otherWork(row, baseline);
  const step = (a, b) => [a.value, b.value, isBlurred(a, b)];
  const schedulerColumn = (scheduler) => {
    const plain = numberColumn(scheduler, (row) => value(row, scheduler));
    const relative = changeColumn(scheduler, metric, (row) => (standsApart(row, scheduler) ?
      [NaN, NaN] : step(estimate(row, baseline), estimate(row, scheduler))));
    const cell = (row) => {
      const series = row.launch.under(scheduler, revision);
      if (series && !series.ok(revision)) return tag('failed', series.message(revision));
      if (scheduler === baseline && row.last !== revision) return ended(row.last);
      if (scheduler === baseline || standsApart(row, scheduler)) {
        return [plain.cell(row), otherWork(row, scheduler) && otherWorkTag(),
          otherBackEnd(row, scheduler) && tag('other back end', OTHER_BACK_END)];
      }
      return (Number.isNaN(value(row, baseline)) ? plain : relative).cell(row);
    };
    return {...scheduler === baseline ? plain : relative, cell};
  };
  const extremes = (row) => {
    const sorted = schedulers.filter((one) => !standsApart(row, one))
      .map((one) => estimate(row, one)).filter((one) => !Number.isNaN(one.value))
      .sort((a, b) => a.value - b.value);
    return sorted.length > 0 ? step(sorted[0], sorted.at(-1)) : [NaN, NaN];
  };
  const spreadCell = (row) => {
    const [low, high, tie] = extremes(row);
    return el('td', {className: tie ? 'quiet tie' : ''}, changeText(low, high));
  };
  const columns = [
    ...launchColumns((row) => row.launch, (row) => kernelLink(row.launch, revision)),
    ...distinct([baseline, ...schedulers]).filter((one) => one !== undefined).map(schedulerColumn),
    {...changeColumn('spread', CYCLES, extremes), cell: spreadCell},
  ];
  const retired = rows.filter((row) => row.last !== revision).length;
  return [
    note(censusText(rows.map((row) => row.launch), revision),
      retired > 0 && `, and ${numberText(retired)} that ended earlier`,
      `: ${metric.name} under ${baseline}, and each other scheduler against it: `, colourKey(),
      '. Spread is the highest against the lowest.'),
    table('heat', columns, rows, '-spread'),
  ];
}
