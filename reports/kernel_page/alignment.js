// Lays the listings out in rows, as a diff does. What kept its order shares a row, and the rest
// has moved.
'use strict';

// The longest subsequence in which `rank` rises.
function longestRising(items, rank) {
  const ends = [];
  const before = new Map();
  for (const item of items) {
    const low = firstWhere(ends.length, (i) => rank(ends[i]) >= rank(item));
    before.set(item, ends[low - 1]);
    ends[low] = item;
  }
  const kept = [];
  for (let item = ends.at(-1); item; item = before.get(item)) kept.push(item);
  return kept.reverse();
}

// Calls `together` with each pair that keeps its order, and `apart` with the two stretches between.
function diff(left, right, together, apart) {
  const places = new Map(right.map((item, i) => [item, i]));
  const kept = new Set(longestRising(left.filter((item) => places.has(item.partner)),
    (item) => places.get(item.partner)));
  let [nextLeft, nextRight] = [0, 0];
  left.forEach((item, i) => {
    if (!kept.has(item)) return;
    const place = places.get(item.partner);
    apart(left.slice(nextLeft, i), right.slice(nextRight, place));
    together(item, item.partner);
    [nextLeft, nextRight] = [i + 1, place + 1];
  });
  apart(left.slice(nextLeft), right.slice(nextRight));
}

// A row has an entry for each run: a line, a block for its heading, or none. Gives each its `row`.
function alignRuns() {
  const rows = [];
  const add = (...entries) => {
    for (const entry of entries) {
      if (entry) entry.row = rows.length;
    }
    rows.push(entries);
  };
  const addApart = (left, right) => {
    for (let i = 0; i < Math.max(left.length, right.length); i++) add(left[i], right[i]);
  };
  const entriesOf = (blocks) => blocks.flatMap((block) => [block, ...block.lines]);
  const kept = new Set();
  diff(RUNS[0].blocks, PAIRED ? RUNS[1].blocks : [], (a, b) => {
    add(a, b);
    diff(a.lines, b.lines, (inA, inB) => {
      kept.add(inA).add(inB);
      add(inA, inB);
    }, addApart);
  }, (left, right) => addApart(entriesOf(left), entriesOf(right)));
  for (const line of ALL_LINES) line.moved = Boolean(line.partner) && !kept.has(line);
  return rows;
}

const ROWS = alignRuns();
const isLine = (entry) => Boolean(entry) && !entry.lines;

// The line of this run that is nearest to a row, looking in the direction of `step` first.
function lineNear(row, side, step = 1) {
  const start = Math.max(0, Math.min(ROWS.length - 1, Math.round(row)));
  for (const direction of [step, -step]) {
    for (let i = start; i >= 0 && i < ROWS.length; i += direction) {
      if (isLine(ROWS[i][side])) return ROWS[i][side];
    }
  }
  return undefined;
}
