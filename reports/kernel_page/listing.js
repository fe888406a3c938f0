// The listings, side by side. Only the rows in sight are elements, so their length costs nothing.
'use strict';

const ROW_HEIGHT = 20;  // As --row in the style sheet.
const SPARE_ROWS = 8;
const SVG = 'http://www.w3.org/2000/svg';

const MOST_COST = largest(ALL_LINES, (line) => line.cost);
const MOST_LIVE = Math.max(1, largest(ALL_LINES, (line) => line.live));
const HAS_SOURCE = ALL_LINES.some((line) => line.source);

const cyclesText = (cycles) =>
  (cycles >= 9.95 ? NUMBERS.format(Math.round(cycles)) : cycles.toFixed(1));

// The cycles of a line's waits, for each cause that it has.
function waitsByCause({waits}) {
  const cycles = new Map();
  for (const wait of waits) cycles.set(wait.cause, (cycles.get(wait.cause) || 0) + wait.cycles);
  return [...cycles];
}

// A mark where each occupancy step lies, as a background for the bars of live registers.
function stepMarks(run) {
  const stops = run.steps.slice(0, -1).filter(([most]) => most <= MOST_LIVE).map(([most]) => {
    const at = `${100 * most / MOST_LIVE}%`;
    return `transparent ${at}, var(--quiet) ${at} calc(${at} + 1px), transparent 0`;
  });
  return stops.length > 0 ? `linear-gradient(to right, ${stops.join(', ')})` : 'none';
}

function blockCell(block) {
  const {loop, label, visits} = block;
  const starts = loop && loop.first === block.first;
  return el('div', {className: 'side block', role: 'gridcell'},
    starts && el('b', {}, `${loop.name} · `), label,
    visits > 0 ? ` · ${numberText(visits)}× a wave` : ' · never runs',
    starts && loop.hot && ` · ${cyclesText(loop.hot.cycles)} cycles an iteration`);
}

function moveMark(line) {
  if (PAIRED && !line.partner) return '+';
  return line.moved && (line.partner.row < line.row === (line.run.side === 0) ? '↑' : '↓');
}

function markCell(cell, line, match) {
  const chosen = SELECTION.line;
  const traits = {
    moved: line.moved,
    own: PAIRED && !line.partner,
    idle: line.issues === 0,
    looped: line.loop,
    selected: isSelected(line),
    current: line === chosen,
    match,
    kin: chosen && line.source && sourceKey(line) === sourceKey(chosen),
    awaited: chosen && [chosen, chosen.partner].some((one) => one && one.run === line.run &&
      one.waits.some((wait) => wait.awaited === line.index)),
  };
  for (const [name, holds] of Object.entries(traits)) cell.classList.toggle(name, Boolean(holds));
  cell.ariaSelected = String(line === chosen);
}

function lineCell(line) {
  const part = (className, ...children) => el('span', {className}, children);
  const bar = waitsByCause(line).map(([cause, cycles]) => el('i', {
    className: `cause${cause}`,
    style: `width: ${100 * cycles / line.waited * line.cost / MOST_COST}%`,
  }));
  const perIssue = line.waited / line.issues;
  return el('div', {
    className: 'side',
    id: `line-${lineLabel(line)}`,
    role: 'gridcell',
    onclick: () => select(line, {reveal: false}),
  }, [
    part('number', line.index + 1),
    part('mark', moveMark(line)),
    el('span', {className: 'instruction', title: lineText(line)}, line.guard && `${line.guard} `,
      el('b', {}, line.name), ' ', part('operands', line.operands),
      part('quiet extra', line.notes && ` ${line.notes}`, line.control && ` ; ${line.control}`)),
    HAS_SOURCE && el('span', {className: 'origin', title: sourceKey(line) || ''}, line.source),
    part('wait', perIssue >= 0.05 && cyclesText(perIssue)),
    part('cost', bar),
    part('count', line.live),
    part('live', el('i', {style: `width: ${100 * line.live / MOST_LIVE}%`})),
  ]);
}

function listingHead(run) {
  const part = (className, text, title = '') =>
    el('span', {className, title, role: 'columnheader'}, text);
  return el('div', {className: 'side'},
    part('number', runTag(run)), part('mark', ''),
    part('instruction', run.title),
    HAS_SOURCE && part('origin', 'line', 'Its line in the source'),
    part('wait', 'wait', 'The mean cycles for which a wave waits before it issues this'),
    part('cost', 'stalls', 'What those waits cost the launch, by cause'),
    part('count', 'live', 'Live registers'),
    part('live', 'steps', 'A mark is an occupancy step'));
}

// A curve from each instruction of these rows that moved to its other place. A far end is drawn
// just out of sight.
function moveCurves(first, end) {
  const svg = document.createElementNS(SVG, 'svg');
  svg.setAttribute('viewBox', `0 ${first} 1 ${end - first}`);
  svg.setAttribute('preserveAspectRatio', 'none');
  svg.ariaHidden = true;
  const moved = ROWS.slice(first, end).flat().filter((entry) => entry && entry.moved);
  for (const a of distinct(moved.map((line) => (line.run.side === 0 ? line : line.partner)))) {
    const [from, to] = [a, a.partner].map(({row}) => Math.max(first - 4, Math.min(end + 4, row)));
    const path = document.createElementNS(SVG, 'path');
    path.setAttribute('d', `M 0 ${from + 0.5} C 0.5 ${from + 0.5} 0.5 ${to + 0.5} 1 ${to + 0.5}`);
    path.setAttribute('vector-effect', 'non-scaling-stroke');
    if (isSelected(a)) path.setAttribute('class', 'selected');
    svg.append(path);
  }
  return svg;
}

class Listing {
  constructor() {
    this.words = [];
    this.sides = RUNS.map((run) => run.side);
    this.slab = el('div', {className: 'slab', role: 'rowgroup'});
    this.head = el('div', {className: 'row head', role: 'row'});
    this.grid = el('div', {
      id: 'listing', tabIndex: 0, role: 'grid', ariaLabel: 'instructions',
      onscroll: () => this.draw(), onkeydown: this.keys(),
      style: RUNS.map((run) => `--steps${run.side}: ${stepMarks(run)}`).join(';'),
    }, this.head, el('div', {}, this.slab));
    const follow = ({buttons, offsetY, target}) => {
      if (buttons === 1) this.centre(offsetY / target.clientHeight * ROWS.length);
    };
    this.overview = new Drawing({
      className: 'overview', ariaLabel: 'where the stalls are in the listing',
      onpointerdown: follow, onpointermove: follow,
    }, (...area) => this.paintOverview(...area));
    this.window = el('div', {className: 'window'});
    this.status = el('span', {id: 'found', className: 'quiet', role: 'status'});
    this.byCost = ALL_LINES.filter((line) => line.cost > 0).sort((a, b) => b.cost - a.cost);
    new ResizeObserver(() => this.draw(true)).observe(this.grid);
    SELECTION.listeners.push((line, reveal) => {
      if (!this.sides.includes(line.run.side)) this.show([line.run.side]);
      if (reveal) this.reveal(line.row);
      this.draw(true);
    });
    this.show(this.sides);
  }

  show(sides) {
    this.sides = sides;
    // One listing alone has no gaps, so a row's place on the screen may differ from its number.
    this.rows = [...ROWS.keys()].filter((row) => sides.some((side) => ROWS[row][side]));
    this.grid.ariaRowCount = this.rows.length + 1;
    this.slab.parentNode.style.height = `${this.rows.length * ROW_HEIGHT}px`;
    this.drawn = new Map();
    this.slab.replaceChildren();
    this.grid.className = sides.length > 1 ? 'both' : `only${sides[0]}`;
    this.head.replaceChildren(...sides.map((side) => listingHead(RUNS[side])));
    if (byId('show')) byId('show').selectedIndex = sides.length > 1 ? 0 : sides[0] + 1;
    this.draw(true);
  }

  matches(line) {
    if (this.words.length === 0) return false;
    line.searched = line.searched ||
      [lineText(line), line.notes, sourceKey(line)].join(' ').toLowerCase();
    return this.words.every((word) => line.searched.includes(word));
  }

  rowsInSight() { return Math.max(1, Math.floor(this.grid.clientHeight / ROW_HEIGHT) - 2); }
  placeOf(row) { return firstWhere(this.rows.length, (place) => this.rows[place] >= row); }

  centre(row) {
    this.grid.scrollTop = (this.placeOf(row) - this.rowsInSight() / 2) * ROW_HEIGHT;
  }

  // A neighbour scrolls in by a row, and a far line to the middle.
  reveal(row) {
    const top = this.grid.scrollTop / ROW_HEIGHT;
    const below = this.placeOf(row) - top;
    const beyond = below < 0 ? below : Math.max(0, below - this.rowsInSight());
    if (Math.abs(beyond) > 3) this.centre(row);
    else this.grid.scrollTop += beyond * ROW_HEIGHT;
  }

  rowAt(place) {
    const cell = (entry) => {
      if (!entry) return el('div', {className: 'side gap', role: 'gridcell'});
      return isLine(entry) ? lineCell(entry) : blockCell(entry);
    };
    return el('div', {className: 'row', role: 'row', ariaRowIndex: place + 2},
      this.sides.map((side) => cell(ROWS[this.rows[place]][side])));
  }

  draw(changed = false) {
    const top = Math.floor(this.grid.scrollTop / ROW_HEIGHT);
    const [upper, lower] = [top, top + this.rowsInSight()].map(
      (place) => (place < this.rows.length ? this.rows[place] : ROWS.length) / ROWS.length);
    this.window.style = `top: ${100 * upper}%; height: ${100 * (lower - upper)}%`;
    const first = Math.max(0, top - top % SPARE_ROWS - SPARE_ROWS);
    if (first === this.first && !changed) return;
    this.first = first;
    const end = Math.min(this.rows.length, first + this.rowsInSight() + 4 * SPARE_ROWS);
    // Rows that stay in sight keep their elements.
    const old = this.drawn;
    this.drawn = new Map();
    for (let i = first; i < end; i++) this.drawn.set(i, old.get(i) || this.rowAt(i));
    const wanted = new Set(this.drawn.values());
    for (const child of [...this.slab.children].filter((one) => !wanted.has(one))) child.remove();
    const kept = this.slab.firstChild;
    for (const [place, element] of this.drawn) {
      if (!old.has(place)) {
        this.slab.insertBefore(element, kept && place < kept.ariaRowIndex - 2 ? kept : null);
      }
      this.sides.forEach((side, i) => {
        const entry = ROWS[this.rows[place]][side];
        if (isLine(entry)) markCell(element.children[i], entry, this.matches(entry));
      });
    }
    this.slab.style.top = `${first * ROW_HEIGHT}px`;
    if (this.sides.length > 1) this.slab.append(moveCurves(first, end));
    const current = this.slab.querySelector('.current');
    if (current) this.grid.setAttribute('aria-activedescendant', current.id);
    else this.grid.removeAttribute('aria-activedescendant');
  }

  // For each run, the costliest line of each pixel's rows. The loops are shaded.
  paintOverview(ctx, width, height) {
    const colours = causeColours();
    const room = width / RUNS.length;
    const scale = height / ROWS.length;
    for (const run of RUNS) {
      ctx.fillStyle = themed('shade');
      for (const {lines} of run.loops.filter((loop) => loop.lines.length > 0)) {
        const [top, bottom] = [lines[0].row, lines.at(-1).row + 1];
        ctx.fillRect(run.side * room, top * scale, room - 1, (bottom - top) * scale);
      }
    }
    for (const line of this.byCost.filter(({cost}) => cost > MOST_COST / 400).reverse()) {
      ctx.fillStyle = colours[line.waits[0].cause];
      ctx.fillRect(line.run.side * room, line.row * scale,
        Math.sqrt(line.cost / MOST_COST) * (room - 1), Math.max(2, scale));
    }
  }

  // Selects the next of `lines` after the selected one, or else the first, and says where it is.
  step(lines, direction, what) {
    const shown = lines.filter((line) => this.sides.includes(line.run.side));
    this.status.textContent = `no ${what}`;
    if (shown.length === 0) return;
    let at = shown.indexOf(SELECTION.line);
    if (at >= 0) at += direction;
    else if (lines === this.byCost) at = 0;
    else at = shown.findIndex((line) => line.row >= SELECTION.line.row) - (direction < 0 ? 1 : 0);
    at = at < 0 && direction > 0 ? 0 : (at + 2 * shown.length) % shown.length;
    this.status.textContent = `${what} ${numberText(at + 1)} of ${numberText(shown.length)}`;
    select(shown[at]);
  }

  stepMoved(direction) {
    this.step(SELECTION.line.run.lines.filter((line) => line.moved), direction, 'move');
  }

  stepMatch(direction) {
    this.step(ROWS.flat().filter((entry) => isLine(entry) && this.matches(entry)), direction,
      'match');
  }

  keys() {
    const go = (rows) => () => {
      const {row, run} = SELECTION.line;
      select(lineNear(row + rows(), run.side, Math.sign(rows())));
    };
    const cross = (side) => () => {
      const {line} = SELECTION;
      if (PAIRED && line.run.side !== side) select(line.partner || lineNear(line.row, side));
    };
    return onKeys({
      ArrowDown: go(() => 1),
      ArrowUp: go(() => -1),
      PageDown: go(() => this.rowsInSight()),
      PageUp: go(() => -this.rowsInSight()),
      End: go(() => ROWS.length),
      Home: go(() => -ROWS.length),
      ArrowLeft: cross(0),
      ArrowRight: cross(1),
      s: () => this.step(this.byCost, 1, 'stall'),
      S: () => this.step(this.byCost, -1, 'stall'),
      m: () => this.stepMoved(1),
      M: () => this.stepMoved(-1),
      w: () => {
        const {waits, run} = SELECTION.line;
        const wait = waits.find(({awaited}) => awaited >= 0);
        if (wait) select(run.lines[wait.awaited]);
      },
      '/': () => byId('find').focus(),
    });
  }

  section() {
    const find = el('input', {id: 'find', type: 'search', placeholder: 'opcode or register'});
    find.oninput = () => {
      this.words = find.value.toLowerCase().split(/\s+/).filter(Boolean);
      this.status.textContent = '';
      if (this.words.length > 0) this.stepMatch(this.matches(SELECTION.line) ? 0 : 1);
      this.draw(true);
    };
    find.onkeydown = ({key, shiftKey}) => {
      if (key === 'Enter') this.stepMatch(shiftKey ? -1 : 1);
    };
    const used = distinct(this.byCost.filter(({cost}) => cost > MOST_COST / 100)
      .flatMap((line) => line.waits.map((wait) => wait.cause))).sort((a, b) => a - b);
    const room = Math.min(900, (ROWS.length + 2) * ROW_HEIGHT);
    return [
      el('div', {className: 'controls'},
        heading('Instructions'),
        PAIRED && menu('show', ['both', 'A', 'B'], (i) => {
          const {line} = SELECTION;
          this.show(i === 0 ? [0, 1] : [i - 1]);
          const hidden = !this.sides.includes(line.run.side);
          select(hidden ? line.partner || lineNear(line.row, i - 1) : line);
        }),
        el('label', {}, 'find', find),
        button('Next stall', () => this.step(this.byCost, 1, 'stall'), {id: 'next-stall'}),
        PAIRED && button('Next move', () => this.stepMoved(1), {id: 'next-move'}),
        this.status,
        el('span', {className: 'legend'}, used.map((cause) => causeSwatch(cause, CAUSES[cause])))),
      el('div', {className: 'listings', style: `max-height: ${room}px`}, this.grid,
        el('div', {className: 'map'}, this.overview.canvas, this.window)),
      detailPanel(),
      keyHelp(['↑ ↓', 'line'],
        ...PAIRED ? [['← →', 'its place in A or B'], ['m', 'next move']] : [],
        ['s', 'next costliest stall'], ['w', 'what it waits for'], ['/', 'find']),
    ];
  }
}
