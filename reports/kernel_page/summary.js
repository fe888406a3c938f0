// The verdict, the figures of each run, and the reasons that `explain` found.
'use strict';

const figureOf = (run, name) => (typeof run.row[name] === 'number' ? run.row[name] : NaN);
const cyclesOf = (run) => ({value: run.row.cycles, error: run.row.cycles_error || 0});
const signedText = (value) => `${value < 0 ? '−' : '+'}${numberText(Math.abs(value))}`;
const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1).replace(/\.$/, '')}.`;

// A run's title says what sets it apart from the other.
for (const run of RUNS) {
  const folders = RUNS.map(({path}) => path.split('/'));
  const ownPath = (one) => folders[one.side]
    .slice(folders[0].findIndex((folder, i) => folder !== folders.at(-1)[i])).join('/');
  const parts = (one) => [one.row.scheduler, ownPath(one), one.name, one.row.variant,
    one.row.target];
  const other = parts(RUNS.at(-1 - run.side));
  const own = parts(run).filter((part, i) => part && (i === 0 || part !== other[i]));
  const twins = PAIRED && parts(run).join() === other.join();
  run.title = [...own, ...twins ? [['before', 'after'][run.side]] : []].join(' · ');
}

// A column has a `name` and the `cell` of a row. One in which no row has anything is left out.
function plainTable(name, columns, rows) {
  const shown = columns.filter((column) => rows.some((row) => column.cell(row)));
  return tableFrame(name,
    el('thead', {}, el('tr', {}, shown.map(({name: text, label = text, className = ''}) =>
      el('th', {className, scope: 'col'}, label)))),
    el('tbody', {}, rows.map((row) => el('tr', {}, shown.map(({cell, className = ''}) =>
      el('td', {className}, cell(row)))))));
}

const RUN_COLUMN = {
  name: 'run', className: 'text',
  cell: (run) => el('span', {className: 'title'}, runTag(run), ` ${run.title}`),
};

const SHIFT_COLUMN = {
  name: 'B − A',
  cell: ({cycles, tie}) => el('span', {title: tie ? 'by itself a tie, within the errors' : ''},
    tie && '≈ ', signedText(cycles)),
};

function verdict() {
  const [a, b] = RUNS.map(cyclesOf);
  if (!PAIRED) {
    const {key, text, advice} = RUNS[0].cause;
    return [el('b', {}, `${numberText(a.value)} cycles. `), tag(key),
      ` ${sentence(text)} ${advice}`];
  }
  if (RUNS.some(({row}) => (row.assumed || '').split(' ').includes(DATA.otherWork))) {
    return [el('b', {}, 'A and B did different work, so their cycles do not compare. '),
      sentence(DATA.otherWorkAdvice)];
  }
  if (a.value === b.value) return el('b', {}, `A and B both take ${numberText(a.value)} cycles.`);
  const change = percentText(b.value / a.value);
  if (isTie(a, b)) return [el('b', {}, 'A and B tie: '), `${change} is within the rows’ errors.`];
  return [
    el('b', {}, `B takes ${change.replace(/^[+−]/, '')} ${b.value > a.value ? 'more' : 'fewer'} ` +
      'cycles than A. '),
    // It begins with the cause's key, or with "none".
    COMPARISON.verdict && COMPARISON.verdict.replace(/^(?!none)\w+: /, '').replace(/^none/,
      'There is no cause'),
  ];
}

function figureTable() {
  const figure = (name, text = numberText, title = name) =>
    ({name: title, cell: (run) => text(figureOf(run, name))});
  const unlessZero = (name) => (RUNS.some((run) => run.row[name] > 0) ? [figure(name)] : []);
  return plainTable('figures', [
    RUN_COLUMN,
    figure('cycles'),
    {name: 'error', cell: (run) => errorText(cyclesOf(run).error / run.row.cycles)},
    figure('waves'),
    figure('registers'),
    ...['spills', 'fills'].flatMap(unlessZero),
    figure('instructions'),
    ...['l1', 'l2'].map(
      (name) => figure(`${name}_hit_rate`, shareText, `${name.toUpperCase()} hits`)),
    {
      name: 'busiest', className: 'text',
      cell: ({resources}) => resources.slice(0, 2)
        .map(({name, busy}) => `${name} ${Math.round(100 * busy)}%`).join(', '),
    },
  ], RUNS);
}

function stallSection() {
  const shares = (run) => {
    const stalls = DATA.causes.map((cause) => run.row[`stall_${cause}`] || 0);
    return [Math.max(0, 1 - sum(stalls)), ...stalls];
  };
  const longest = largest(RUNS, (run) => run.row.cycles);
  const columns = CAUSES.map((name, cause) => ({
    name, label: causeSwatch(cause, name), cell: (run) => shareText(shares(run)[cause]),
  })).filter((column, cause) => RUNS.some((run) => shares(run)[cause] >= 0.0005));
  return [
    el('div', {className: 'stalls'}, RUNS.map((run) => [el('span', {}, runTag(run) || 'stalls'),
      stallBar(CAUSES, shares(run), run.row.cycles / longest)])),
    folded('Every stall’s share of the waves’ time',
      plainTable('shares', [RUN_COLUMN, ...columns], RUNS)),
  ];
}

function reasonTable() {
  if (!PAIRED) return [];
  if (!COMPARISON.reasons) {
    return [
      RUNS.map((run) => el('p', {className: 'fact'}, runTag(run), tag(run.cause.key),
        ` ${sentence(run.cause.text)}`)),
      note('A comes from an earlier page, so each run’s cause was tested alone.'),
    ];
  }
  // As in the terminal, small parts share a row.
  const total = RUNS[1].row.cycles - RUNS[0].row.cycles;
  const parts = COMPARISON.reasons.filter(({cycles}) => Math.abs(cycles) >= 0.05 * Math.abs(total));
  const rest = total - sum(parts.map((part) => part.cycles));
  const table = total !== 0 && plainTable('reasons', [
    SHIFT_COLUMN,
    {name: 'of', className: 'text', cell: ({kind}) => kind},
    {
      name: 'cause, tested by simulation', className: 'text message',
      cell: ({text, evidence}) => text && [`${sentence(text)} `,
        evidence && el('span', {className: 'quiet'}, sentence(evidence))],
    },
  ], [...parts, ...rest === 0 ? [] : [{cycles: rest, kind: 'the rest'}]]);
  return isTie(...RUNS.map(cyclesOf)) ? [] : [table, moveTable()];
}

function moveTable() {
  if (!COMPARISON.undoing) return [];
  const {slower, moves, otherMoves, otherCauses, unexplained} = COMPARISON.undoing;
  const run = RUNS[slower];
  const shiftText = ({name, places, lines}, i) => [
    i > 0 && '; together with ',
    lines.length > 0 ? lineLink(run.lines[lines[0]]) : name,
    lines.length > 1 && ` and ${numberText(lines.length - 1)} more`,
    places !== 0 && `, ${countText(Math.abs(places), 'place')} ${places > 0 ? 'later' : 'earlier'}`,
  ];
  const others = [
    {cycles: otherMoves, effect: moves.length > 0 ? 'the other moves' : 'all moves'},
    {cycles: otherCauses, effect: 'the other causes'},
    {cycles: unexplained, effect: 'unexplained by the order'},
  ].filter(({cycles}) => cycles !== 0);
  return plainTable('moves', [
    SHIFT_COLUMN,
    {
      name: `moves in ${run.letter}, undone one after another`, className: 'text message',
      cell: ({shifts = [], effect}) => [shifts.map(shiftText), shifts.length > 0 && effect && ': ',
        el('span', {className: 'quiet'}, effect)],
    },
  ], [...moves, ...others]);
}

function caveats() {
  const [a, b] = RUNS.map((run) => run.row);
  const differs = (column) => PAIRED && a[column] !== b[column];
  return [
    !COMPARISON.reasons && differs('model') &&
      warning('The model changed between A and B, so more than the code differs.'),
    differs('launch') && !differs('kernel') && !differs('target') &&
      warning('A and B have different launches, so more than the code differs.'),
    COMPARISON.vendorCycles && note('The input’s order has our registers and waits here, so that ',
      `only the order differs. Unchanged, it takes ${numberText(COMPARISON.vendorCycles)} cycles.`),
    differs('back_end') && warning('A and B have their ' +
      ([a, b].every((row) => /^vendor/.test(row.back_end)) ? '' : 'registers and ') +
      'waits from different back ends, so more than the order differs.'),
  ];
}

function summarySection() {
  const values = (column) =>
    distinct(RUNS.map((run) => run.row[column])).filter(Boolean).join(' / ');
  const facts = [['', 'workload'], ['', 'target'], ['', 'variant'], ['grid ', 'grid'],
    ['block ', 'block'], ['assumed: ', 'assumed']].filter(([, column]) => values(column))
    .map(([word, column]) => word + values(column));
  const reports = [['the difference', COMPARISON.report],
    ...RUNS.map((run) => [runLabel(run), run.report])].filter(([, text]) => text);
  return [
    note(facts.join(' · ')),
    RUNS.filter((run) => run.side === 0 || run.row.kernel !== RUNS[0].row.kernel)
      .map((run) => fullName(run.name, run.signature, run.row.kernel)),
    el('p', {className: 'verdict'}, verdict()),
    caveats(),
    figureTable(),
    reasonTable(),
    stallSection(),
    folded('Memory, by level', RUNS.map(
      (run) => el('p', {className: 'fact'}, runTag(run), ` ${run.memory}`))),
    folded('The report as text', reports.map(([name, text]) =>
      el('pre', {tabIndex: 0, role: 'group', ariaLabel: name}, text))),
  ];
}
