// One iteration by wave and by unit, for each run on the same scale of time.
'use strict';

const AXIS_HEIGHT = 22;
const TITLE_HEIGHT = 26;
const FEWEST_CYCLES = 8;

// What the reader can choose, each with an excerpt or none for each run.
function findExcerpts() {
  const excerptOf = (run, loop) => run.excerpts.find((one) => run.loops[one.loop] === loop);
  const loops = loopPairs((loop) => excerptOf(loop.run, loop)).map((pair) => ({
    title: `an iteration of ${pair.find(Boolean).name}`,
    cost: sum(pair.filter(Boolean).flatMap((loop) =>
      loop.lines.filter((line) => line.loop === loop).map((line) => line.cost))),
    excerpts: pair.map((loop) => loop && excerptOf(loop.run, loop)),
  })).sort((a, b) => b.cost - a.cost);
  const whole = {title: 'the first wave’s life', excerpts: RUNS.map((run) => excerptOf(run))};
  return [...loops, whole].filter(({excerpts}) => excerpts.some(Boolean));
}

// A round number of cycles that is at least this many.
const tickStep = (least) => [1, 2, 5, 10].map((digit) =>
  digit * 10 ** Math.floor(Math.log10(Math.max(least, 1)))).find((step) => step >= least);

class Timeline {
  constructor(choices) {
    this.choices = choices;
    this.allSimds = false;
    this.readout = el('p', {id: 'readout', role: 'status'});
    this.legend = el('span', {className: 'legend'});
    this.drawing = new Drawing({
      id: 'lanes', tabIndex: 0, role: 'application', ariaLabel: 'timeline', onkeydown: this.keys(),
    }, (...area) => this.paint(...area));
    this.followPointer(this.drawing.canvas);
    SELECTION.listeners.push(() => this.drawing.redraw());
    this.choose(0);
  }

  choose(index) {
    this.chosen = index;
    this.parts = [];
    let y = AXIS_HEIGHT;
    this.choices[index].excerpts.forEach((excerpt, side) => {
      if (!excerpt) return;
      const run = RUNS[side];
      const simd = excerpt.watched % run.simds;
      excerpt.lanes = excerpt.lanes || lanesOf(run, excerpt);
      const everySimd = this.allSimds && !excerpt.oneSimd;
      const lanes = excerpt.lanes.filter(
        (lane) => everySimd || [simd, undefined].includes(lane.simd));
      const part = {run, excerpt, lanes, top: y, where: everySimd ? 'all SIMDs' : `SIMD ${simd}`};
      y += TITLE_HEIGHT;
      lanes.forEach((lane, i) => {
        if (lane.isUnit && i > 0 && !lanes[i - 1].isUnit) y += 5;
        const label = lane.isUnit && everySimd && lane.simd !== undefined ? ` ${lane.simd}` : '';
        Object.assign(lane, {y, height: everySimd ? 12 : 15, label: lane.name + label});
        y += lane.height + 1;
      });
      this.parts.push({...part, bottom: y});
    });
    this.lanes = this.parts.flatMap((part) => part.lanes);
    this.drawing.canvas.style.height = `${y + 4}px`;
    this.limits = [Math.min(...this.parts.map(({excerpt}) => excerpt.start)),
      Math.max(...this.parts.map(({excerpt}) => excerpt.end))];
    const causes = distinct(this.lanes.flatMap((lane) => distinct(lane.causes)));
    this.legend.replaceChildren(el('span', {className: 'swatch issue'}, 'issue'), ...causes
      .filter(Boolean).sort((a, b) => a - b).map((cause) => causeSwatch(cause, CAUSES[cause])));
    this.point(undefined);
    this.view(...this.limits);
  }

  view(from, to) {
    const [first, last] = this.limits;
    const cycles = Math.min(last - first, Math.max(to - from, FEWEST_CYCLES));
    this.from = Math.max(first, Math.min(last - cycles, from));
    this.cycles = cycles;
    this.drawing.redraw();
  }

  // About the cursor if it is in sight, or else the middle.
  zoom(factor, about = this.cursorTime()) {
    const inSight = about >= this.from && about <= this.from + this.cycles;
    const fixed = inSight ? about : this.from + this.cycles / 2;
    const cycles = Math.max(this.cycles / factor, FEWEST_CYCLES);
    const from = fixed - (fixed - this.from) * cycles / this.cycles;
    this.view(from, from + cycles);
  }

  pan(cycles) { this.view(this.from + cycles, this.from + cycles + this.cycles); }

  margin() { return this.drawing.canvas.clientWidth < 600 ? 104 : 150; }
  scale() { return (this.drawing.canvas.clientWidth - this.margin()) / this.cycles; }
  timeAt(x) { return this.from + (x - this.margin()) / this.scale(); }
  cursorTime() { return this.cursor ? this.cursor.lane.starts[this.cursor.index] : NaN; }

  // Puts the cursor on a span, and says what that is.
  point(lane, index) {
    this.cursor = lane && index >= 0 && index < lane.starts.length ? {lane, index} : undefined;
    this.readout.replaceChildren(el('span', {className: this.cursor ? '' : 'quiet'},
      this.cursor ? lane.describe(index) :
        'Point at a span to read it, and click to select its instruction.'));
    this.drawing.redraw();
  }

  // The same, and scrolls to it.
  goTo(lane, index) {
    this.point(lane, Math.max(0, Math.min(lane.starts.length - 1, index)));
    const time = this.cursorTime();
    if (time < this.from || time > this.from + 0.95 * this.cycles) {
      this.pan(time - this.from - this.cycles / 2);
    }
  }

  // Zooms in on where the watched wave issues the selected instruction.
  findSelection() {
    const {line} = SELECTION;
    const choice = this.choices.findIndex(({excerpts}) => excerpts[line.run.side] &&
      line.run.loops[excerpts[line.run.side].loop] === line.loop);
    if (choice >= 0 && choice !== this.chosen) this.choose(byId('of').selectedIndex = choice);
    const lanes = this.lanes.filter((lane) => lane.run === line.run && !lane.isUnit);
    for (const lane of lanes.sort((a, b) => b.watched - a.watched)) {
      const index = lane.lines.findIndex(
        (its, i) => its === line.index && lane.causes[i] === 0 && lane.starts[i] >= 0);
      if (index < 0) continue;
      const reach = Math.max(30, 1.5 * line.waited / line.issues || 0);
      this.view(lane.starts[index] - reach, lane.starts[index] + reach);
      this.point(lane, index);
      return;
    }
    this.readout.textContent = `No wave issues ${lineLabel(line)} in this stretch.`;
  }

  selectAtCursor() {
    const line = this.cursor && this.cursor.lane.subject(this.cursor.index);
    if (line) select(line);
  }

  keys() {
    const move = (lanes, spans) => () => {
      const watched = this.lanes.find((lane) => lane.watched) || this.lanes[0];
      if (!this.cursor) return this.goTo(watched, watched.indexAt(Math.max(0, this.from)));
      const {lane, index} = this.cursor;
      const next = this.lanes[this.lanes.indexOf(lane) + lanes] || lane;
      return this.goTo(next, next === lane ? index + spans : next.indexAt(this.cursorTime()));
    };
    return onKeys({
      ArrowLeft: move(0, -1),
      ArrowRight: move(0, 1),
      ArrowUp: move(-1, 0),
      ArrowDown: move(1, 0),
      '+': () => this.zoom(2),
      '=': () => this.zoom(2),
      '-': () => this.zoom(1 / 2),
      '0': () => this.view(...this.limits),
      a: () => this.pan(-this.cycles / 4),
      d: () => this.pan(this.cycles / 4),
      Enter: () => this.selectAtCursor(),
    });
  }

  followPointer(canvas) {
    let drag;
    const pointAt = ({offsetX, offsetY}) => {
      const lane = this.lanes.find(({y, height}) => offsetY >= y && offsetY <= y + height);
      const time = this.timeAt(offsetX);
      const index = lane && lane.indexAt(time);
      // The last span stays, so that the pointer can travel to its links.
      if (lane && offsetX >= this.margin() && lane.starts[index] <= time) this.point(lane, index);
    };
    canvas.onpointerdown = (event) => {
      drag = {x: event.clientX, moved: false};
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      if (!drag) return pointAt(event);
      if (!drag.moved && Math.abs(event.clientX - drag.x) < 4) return undefined;
      const cycles = (drag.x - event.clientX) / this.scale();
      drag = {x: event.clientX, moved: true};
      return this.pan(cycles);
    };
    canvas.onpointerup = (event) => {
      if (drag && !drag.moved) {
        pointAt(event);
        this.selectAtCursor();
      }
      drag = undefined;
    };
    canvas.onpointercancel = () => { drag = undefined; };
    canvas.ondblclick = ({offsetX}) => this.zoom(4, this.timeAt(offsetX));
    // A plain wheel scrolls the page. A touchpad's pinch comes as a wheel with Ctrl.
    canvas.addEventListener('wheel', (event) => {
      const zooms = event.ctrlKey || event.metaKey;
      if (!zooms && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
      event.preventDefault();
      const turn = Math.max(-60, Math.min(60, event.deltaY));
      if (zooms) this.zoom(Math.exp(-turn / 100), this.timeAt(event.offsetX));
      else this.pan(event.deltaX / this.scale());
    }, {passive: false});
  }

  paint(ctx, width, height) {
    const [margin, scale] = [this.margin(), this.scale()];
    const x = (time) => Math.round(margin + (time - this.from) * scale) + 0.5;
    const palette = {
      causes: causeColours(), issue: themed('issue'), unit: themed('unit'), ink: themed('page'),
      selection: themed('series2'),
    };
    const [text, quiet, rule] = ['text', 'quiet', 'rule'].map(themed);
    ctx.fillStyle = quiet;
    ctx.fillText('cycle', 0, AXIS_HEIGHT / 2);
    const step = tickStep(70 / scale);
    for (let time = Math.ceil(this.from / step) * step; x(time) < width - 30; time += step) {
      stroke(ctx, rule, `M ${x(time)} 4 V ${height}`);
      ctx.fillText(numberText(time), x(time) + 3, AXIS_HEIGHT / 2);
    }
    for (const {run, excerpt, lanes, top, bottom, where} of this.parts) {
      for (const lane of lanes) {
        ctx.fillStyle = lane.watched ? text : quiet;
        const busy = lane.isUnit ? `${Math.round(100 * lane.share)}%` : lane.watched && '▸';
        ctx.fillText(lane.label, 0, lane.y + lane.height / 2, margin - 38);
        ctx.textAlign = 'right';
        if (busy) ctx.fillText(busy, margin - 5, lane.y + lane.height / 2);
        ctx.textAlign = 'left';
        ctx.save();
        ctx.translate(margin, lane.y);
        paintLane(ctx, lane, {from: this.from, scale, width: width - margin, height: lane.height},
          palette);
        ctx.restore();
      }
      for (const time of [0, excerpt.length].filter((one) => x(one) >= margin)) {
        stroke(ctx, text, `M ${x(time)} ${top + TITLE_HEIGHT - 4} V ${bottom + 2}`, [4, 2]);
      }
      ctx.save();
      ctx.font = `bold ${ctx.font.replace('11px', '12px')}`;
      ctx.fillStyle = runColour(run);
      const {hot} = run.loops[excerpt.loop] || {};
      const title = [`${runLabel(run)}: wave ${excerpt.watched} takes `, excerpt.cut && 'over ',
        countText(excerpt.length, 'cycle'), hot && ` (mean ${cyclesText(hot.cycles)})`,
        ` · ${where}`];
      ctx.fillText(title.filter(Boolean).join(''), 0, top + TITLE_HEIGHT / 2 + 2, width);
      ctx.restore();
    }
    if (!this.cursor) return;
    const {lane, index} = this.cursor;
    const [left, right] = [Math.max(margin, x(lane.starts[index])), x(lane.ends[index])];
    if (right < margin) return;
    ctx.strokeStyle = text;
    ctx.strokeRect(left - 1, lane.y - 0.5, right - left + 1, lane.height + 1);
  }

  section() {
    return [
      el('div', {className: 'controls'},
        heading('Timeline'),
        menu('of', this.choices.map(({title}) => title), (i) => this.choose(i)),
        menu('on', ['one SIMD', 'the whole core'], (i) => {
          this.allSimds = i > 0;
          this.choose(this.chosen);
        }),
        el('span', {className: 'buttons'},
          button('+', () => this.zoom(2), {id: 'zoom-in', ariaLabel: 'zoom in'}),
          button('−', () => this.zoom(1 / 2), {id: 'zoom-out', ariaLabel: 'zoom out'}),
          button('Fit', () => this.view(...this.limits)),
          button('Find selected', () => this.findSelection(), {id: 'find-selected'})),
        this.legend),
      this.drawing.canvas,
      this.readout,
      keyHelp(['+ −', 'or Ctrl and the wheel: zoom'], ['a d', 'or drag: pan'], ['0', 'fit'],
        ['← → ↑ ↓', 'span'], ['Enter', 'select its instruction']),
      note('The first core, with every latency at its mean. Dashed lines enclose the marked ',
        'wave’s iteration, which is of median length among its first few. A percentage is the ',
        'share of that time in which the unit is busy.'),
    ];
  }
}
