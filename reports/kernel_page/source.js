// The source, with the stalls of each line's instructions beside it.
'use strict';

// More rows would slow the page down. The costliest lines are kept.
const MOST_SOURCE_LINES = 1500;

// Two builds may have different texts under one name, so those stay apart.
function findSourceLines() {
  const fileKeys = new Map(RUNS.flatMap((run) => run.files).map(
    (file) => [file, JSON.stringify([baseName(file.name), file.hash])]));
  const files = new Map();
  for (const line of ALL_LINES.filter((one) => one.source)) {
    const file = fileOf(line);
    const key = fileKeys.get(file);
    if (!files.has(key)) files.set(key, {name: file.name, texts: {}, rows: new Map(), seen: []});
    const {texts, rows, seen} = files.get(key);
    if (!seen.includes(file)) {
      seen.push(file);
      Object.assign(texts, file.lines);
    }
    if (!rows.has(line.source)) rows.set(line.source, {cost: 0, lines: RUNS.map(() => [])});
    rows.get(line.source).lines[line.run.side].push(line);
    rows.get(line.source).cost += line.cost;
  }
  return [...files.values()];
}

function sourceCells(lines, mostCost) {
  const cost = sum(lines.map((line) => line.cost));
  const waited = sum(lines.map((line) => line.waited));
  const bar = waitsByCause({waits: lines.flatMap((line) => line.waits)}).sort((a, b) => a[0] - b[0])
    .map(([cause, cycles]) => el('i', {
      className: `cause${cause}`, title: CAUSES[cause],
      style: `width: ${100 * cycles / waited * cost / mostCost}%`,
    }));
  const costliest = lines.reduce((a, b) => (b.cost > a.cost ? b : a), lines[0]);
  return [
    el('td', {}, costliest && lineLink(costliest, numberText(lines.length))),
    el('td', {}, cost > 0 && shareText(sum(lines.map((line) => line.share)))),
    el('td', {}, el('span', {className: 'cost'}, bar)),
  ];
}

function sourceSection() {
  const files = findSourceLines();
  if (files.length === 0) return [];
  const rowsOf = (file) => [...file.rows.values()];
  const all = files.flatMap(rowsOf).sort((a, b) => b.cost - a.cost);
  const kept = new Set(all.slice(0, MOST_SOURCE_LINES));
  const mostCost = largest(all.flatMap((row) => row.lines), (lines) =>
    sum(lines.map((line) => line.cost)));
  const costOf = (file) => sum(rowsOf(file).map((row) => row.cost));
  const elements = new Map();

  const fileBody = ({name, texts, rows}) => {
    const wanted = (number) => kept.has(rows.get(number));
    const near = (number) => [-2, -1, 0, 1, 2].some((offset) => wanted(number + offset));
    const numbers = distinct([...rows.keys(), ...Object.keys(texts).map(Number)])
      .filter(near).sort((a, b) => a - b);
    const missing = Object.keys(texts).length === 0 && tag('not found');
    return numbers.length > 0 && el('tbody', {},
      el('tr', {className: 'file'},
        el('td', {className: 'text', colSpan: 2 + 3 * RUNS.length}, name, missing)),
      numbers.map((number, i) => {
        const {lines = RUNS.map(() => [])} = rows.get(number) || {};
        const row = el('tr', {className: i > 0 && numbers[i - 1] < number - 1 ? 'skip' : ''},
          el('td', {className: 'quiet'}, number), lines.map((its) => sourceCells(its, mostCost)),
          el('td', {className: 'text code'}, texts[number]));
        for (const line of lines.flat()) elements.set(line, row);
        return row;
      }));
  };
  const head = (text) => el('th', {scope: 'col'}, text);
  const frame = el('div', {className: 'sources', tabIndex: 0, role: 'group', ariaLabel: 'source'},
    el('table', {},
      el('thead', {}, el('tr', {}, head('line'),
        RUNS.map((run) => [head([runTag(run), ' instr.']), head('time'), head('stalls')]),
        el('th', {className: 'text', scope: 'col'}, 'source'))),
      files.sort((a, b) => costOf(b) - costOf(a)).map(fileBody)));
  SELECTION.listeners.push((line) => {
    for (const row of frame.querySelectorAll('.selected')) row.classList.remove('selected');
    const row = elements.get(line);
    if (!row) return;
    row.classList.add('selected');
    frame.scrollTop = row.offsetTop - frame.clientHeight / 2;
  });
  return [
    heading('Source'),
    frame,
    note('Time is the share of all waves’ time that they wait before the line’s instructions. ',
      'A count leads to the costliest of them.',
      all.length > kept.size && ` These are the ${numberText(kept.size)} costliest lines.`),
  ];
}
