// The runs that bench/explain/page.cc wrote into the page, and the instruction that is selected.
//
// A run has its `row` of the results, and its `lines`: the instructions in the order of the
// listing, to which all else refers by position. A cause is a position in CAUSES.
'use strict';

const DATA = JSON.parse(byId('runs').textContent);
const CAUSES = causeNames(DATA.causes);
const RUNS = DATA.runs;
const COMPARISON = DATA.comparison || {};
const PAIRED = RUNS.length > 1;

// Splits a flat list of numbers into records with these fields.
function records(numbers, ...fields) {
  const all = [];
  for (let i = 0; i < numbers.length; i += fields.length) {
    const record = {};
    fields.forEach((field, offset) => { record[field] = numbers[i + offset]; });
    all.push(record);
  }
  return all;
}

// The first position below `length` at which `holds` does, given that it does at all later ones.
function firstWhere(length, holds) {
  let low = 0;
  for (let high = length; low < high;) {
    const middle = (low + high) >> 1;
    if (holds(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

const largest = (items, size) => items.reduce((most, item) => Math.max(most, size(item)), 0);

// "{r4, r5, r6, r7}" becomes "r[4:7]".
const withRanges = (text) => text.replace(/\{([a-z]+)(\d+)[^{}]*\}/g, (tuple, file, first) => {
  const words = tuple.slice(1, -1).split(', ');
  const adjacent = words.every((word, i) => word === `${file}${Number(first) + i}`);
  return adjacent ? `${file}[${first}:${Number(first) + words.length - 1}]` : tuple;
});

RUNS.forEach((run, side) => {
  Object.assign(run, {side, letter: 'AB'[side]});
  run.lines.forEach((line, index) => {
    // The cycles of all waves together. `awaited` is -1 where no one instruction is the cause.
    const waits = records(line.waits || [], 'cause', 'awaited', 'cycles');
    const waited = sum(waits.map((wait) => wait.cycles));
    Object.assign(line, {run, index, waits, waited, issues: line.issues || 0, caused: 0});
    line.operands = withRanges(line.operands);
    line.share = waited / run.waveCycles;
    // In the launch's cycles, which two runs can compare.
    line.cost = line.share * run.row.cycles;
  });
  for (const {waits} of run.lines) {
    for (const {awaited, cycles} of waits) {
      if (awaited >= 0) run.lines[awaited].caused += cycles;
    }
  }
  run.blocks.forEach((block, index) => {
    const end = index + 1 < run.blocks.length ? run.blocks[index + 1].first : run.lines.length;
    Object.assign(block, {run, lines: run.lines.slice(block.first, end)});
    for (const line of block.lines) line.block = block;
  });
  run.loops.forEach((loop, index) => {
    const lines = run.lines.slice(loop.first, loop.end);
    Object.assign(loop, {run, lines, name: `loop ${index + 1}`});
    // An inner loop comes later.
    for (const line of loop.lines) line.loop = line.block.loop = loop;
  });
});

if (PAIRED) {
  COMPARISON.partners.forEach((inB, inA) => {
    if (inB < 0) return;
    const [a, b] = [RUNS[0].lines[inA], RUNS[1].lines[inB]];
    [a.partner, b.partner] = [b, a];
  });
  // What the allocator added is the same in both runs if it comes before the same instruction, or
  // else after it.
  const isAdded = (line) => line && !line.partner && line.position === undefined;
  const anchors = RUNS[0].lines.filter((line) => line.partner);
  for (const step of [-1, 1]) {
    for (const anchor of anchors) {
      for (let offset = step; ; offset += step) {
        const [a, b] = [anchor, anchor.partner].map(({run, index}) => run.lines[index + offset]);
        if (!isAdded(a) || !isAdded(b) || a.name !== b.name) break;
        [a.partner, b.partner] = [b, a];
      }
    }
  }
}

const ALL_LINES = RUNS.flatMap((run) => run.lines);

const lineText = (line) => [line.guard, line.name, line.operands].filter(Boolean).join(' ');
const lineLabel = (line) => `${PAIRED ? line.run.letter : ''}${line.index + 1}`;
const runLabel = (run) => (PAIRED ? run.letter : run.row.scheduler);
const runTag = (run) => PAIRED && el('b', {className: `run run${run.side}`}, run.letter);

const fileOf = (line) => line.source && line.run.files[line.file];
const baseName = (path) => path.split(/[/\\]/).at(-1);
// The same in both runs, although two builds may lie in different folders.
const sourceKey = (line) => line.source && `${baseName(fileOf(line).name)}:${line.source}`;
const sourceText = (line) => line.source && fileOf(line).lines[line.source];

// The waves on a core that this many registers allow.
const wavesWith = (run, registers) => (run.steps.find(([most]) => registers <= most) || [0, 0])[1];

// Where most of these lines have their partners. `placeOf` gives a line's block or loop.
function counterpart(lines, placeOf) {
  const votes = new Map();
  for (const {partner} of lines) {
    const place = partner && placeOf(partner);
    if (place) votes.set(place, (votes.get(place) || 0) + 1);
  }
  return [...votes].reduce((a, b) => (b[1] > a[1] ? b : a), [undefined, 0])[0];
}

// Gives a `partner` to each block or loop of A and B that choose each other.
function pairPlaces(field, placeOf) {
  const own = (place) => place.lines.filter((line) => placeOf(line) === place);
  for (const a of PAIRED ? RUNS[0][field] : []) {
    const b = counterpart(own(a), placeOf);
    if (b && counterpart(own(b), placeOf) === a) [a.partner, b.partner] = [b, a];
  }
}
pairPlaces('blocks', (line) => line.block);
pairPlaces('loops', (line) => line.loop);

// Each loop for which `wanted` holds in either run, as a list with one entry for each run.
function loopPairs(wanted) {
  const inRun = (loop) => RUNS.map((run) => (run === loop.run ? loop : loop.partner));
  return distinct(RUNS.flatMap((run) => run.loops).filter(wanted).map(
    (loop) => inRun(loop).find(Boolean))).map(inRun);
}

const SELECTION = {line: undefined, listeners: []};

// With `reveal`, the listing scrolls to the line.
function select(line, {reveal = true} = {}) {
  SELECTION.line = line;
  for (const listener of SELECTION.listeners) listener(line, reveal);
}

const isSelected = (line) => Boolean(SELECTION.line) &&
  (line === SELECTION.line || line === SELECTION.line.partner);

// Selects the line, and takes the reader to the listing.
function lineLink(line, text = `${line.name} (${lineLabel(line)})`) {
  const onclick = (event) => {
    event.preventDefault();
    byId('code').scrollIntoView();
    byId('listing').focus({preventScroll: true});
    select(line);
  };
  return el('a', {href: `#line=${lineLabel(line)}`, onclick}, text);
}
