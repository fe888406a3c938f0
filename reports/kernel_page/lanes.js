// The lanes of a timeline, one for each wave and each unit, and how they are painted.
//
// A run's `excerpts` each hold an iteration of a `loop`, or else the life of the first wave. Cycle
// 0 is where the wave in the slot `watched` begins it, and `length` is where that wave ends it.
'use strict';

// Spans are sorted by their start. `line` is what issued, was awaited or took the unit, or -1.
class Lane {
  constructor(run, name, properties) {
    Object.assign(this, {run, name, starts: [], ends: [], causes: [], lines: [], slots: []},
      properties);
  }

  add(start, cycles, cause, line, slot) {
    this.starts.push(start);
    this.ends.push(start + cycles);
    this.causes.push(cause);
    this.lines.push(line);
    this.slots.push(slot);
  }

  // The first span that ends after this time.
  indexAt(time) { return firstWhere(this.ends.length, (i) => this.ends[i] > time); }

  // The share of the cycles from 0 to `length` in which it issues or works.
  busy(length) {
    return sum(this.starts.map((start, i) => (this.causes[i] === 0 ?
      Math.max(0, Math.min(this.ends[i], length) - Math.max(start, 0)) : 0))) / length;
  }

  // The instruction that a span issues, or holds up.
  subject(index) {
    const next = this.causes.indexOf(0, index);
    return next >= 0 && this.slots[next] === this.slots[index] ?
      this.run.lines[this.lines[next]] : undefined;
  }

  describe(index) {
    const [cause, line] = [this.causes[index], this.run.lines[this.lines[index]]];
    const subject = this.subject(index);
    const cycles = countText(this.ends[index] - this.starts[index], 'cycle');
    const when = `${runLabel(this.run)}, ${this.name}, cycle ${numberText(this.starts[index])}`;
    if (cause > 0) {
      return [`${when}: `, causeSwatch(cause, CAUSES[cause]), ` ${cycles}`,
        line && [' for ', lineLink(line)], subject && [', before ', lineLink(subject)]];
    }
    return [`${when}: `,
      this.isUnit ? `busy ${cycles} with wave ${this.slots[index]}’s ` : 'issues ',
      line && lineLink(line, `${lineText(line)} (${lineLabel(line)})`)];
  }
}

// The waves, then the units. A unit that the core shares has no SIMD.
function lanesOf(run, excerpt) {
  const slots = new Map();
  for (const {slot, start, spans} of excerpt.waves) {
    if (!slots.has(slot)) {
      slots.set(slot, new Lane(run, `wave ${slot}`,
        {slot, simd: slot % run.simds, watched: slot === excerpt.watched}));
    }
    for (let i = 0, time = start; i < spans.length; time += spans[i], i += 3) {
      slots.get(slot).add(time, spans[i], spans[i + 1], spans[i + 2], slot);
    }
  }
  const units = excerpt.units.map(({name, simd, spans}) => {
    const lane = new Lane(run, name, {simd, isUnit: true});
    for (let i = 0; i < spans.length; i += 4) {
      lane.add(spans[i], spans[i + 1], 0, spans[i + 2], spans[i + 3]);
    }
    return Object.assign(lane, {share: lane.busy(excerpt.length)});
  });
  return [...[...slots.values()].sort((a, b) => a.slot - b.slot), ...units];
}

// Where a pixel has many cycles, it shows their longest stall, and from below the share that issue.
function paintDense(ctx, lane, {from, scale, width, height}, colours) {
  const issuing = new Float32Array(width);
  const cycles = new Float32Array(width * CAUSES.length);
  for (let i = lane.indexAt(from); i < lane.starts.length; i++) {
    const left = Math.max(0, (lane.starts[i] - from) * scale);
    const right = Math.min(width, (lane.ends[i] - from) * scale);
    if (left >= width) break;
    for (let x = Math.floor(left); x < right; x++) {
      const part = Math.min(x + 1, right) - Math.max(x, left);
      if (lane.causes[i] === 0) issuing[x] += part;
      else cycles[x * CAUSES.length + lane.causes[i]] += part;
    }
  }
  const paintRuns = (valueAt, paint) => {
    for (let start = 0, value = valueAt(0), x = 1; x <= width; x++) {
      const next = x < width ? valueAt(x) : -1;
      if (next === value) continue;
      if (value > 0) paint(start, x - start, value);
      [start, value] = [x, next];
    }
  };
  paintRuns((x) => {
    let longest = 0;
    for (let cause = 1, base = x * CAUSES.length; cause < CAUSES.length; cause++) {
      if (cycles[base + cause] > cycles[base + longest]) longest = cause;
    }
    return longest;
  }, (x, length, cause) => {
    ctx.fillStyle = colours[cause];
    ctx.fillRect(x, 0, length, height);
  });
  ctx.fillStyle = colours[0];
  paintRuns((x) => (issuing[x] > 0 ? Math.max(2, Math.round(Math.min(issuing[x], 1) * height)) : 0),
    (x, length, level) => ctx.fillRect(x, height - level, length, level));
}

// Calls `paint` with the index, the left edge and the width of each span in sight.
function forSpansInSight(lane, {from, scale, width}, paint) {
  for (let i = lane.indexAt(from); i < lane.starts.length; i++) {
    const left = Math.max(0, (lane.starts[i] - from) * scale);
    if (left >= width) break;
    paint(i, left, Math.min(width, (lane.ends[i] - from) * scale) - left);
  }
}

// `view` has the first cycle, the pixels for each cycle and the lane's size. `palette` has the
// colours of the `causes`, of a `unit` at work, of `ink` on those two, and of the `selection`.
function paintLane(ctx, lane, view, palette) {
  const colours = [lane.isUnit ? palette.unit : palette.issue, ...palette.causes.slice(1)];
  const {scale, height} = view;
  if (scale < 1) paintDense(ctx, lane, view, colours);
  const chosen = [SELECTION.line, SELECTION.line.partner].find(
    (line) => line && line.run === lane.run) || {};
  const marks = [];
  forSpansInSight(lane, view, (i, left, length) => {
    const [cause, line] = [lane.causes[i], lane.run.lines[lane.lines[i]]];
    if (scale >= 1) {
      ctx.fillStyle = colours[cause];
      ctx.fillRect(left, 0, length - (length >= 4 ? 1 : 0), height);
    }
    if (cause === 0 && line === chosen) marks.push([left, length]);
    if (length < 24 || height < 12) return;
    const texts = cause === 0 ? [line && lineText(line), line && line.name] :
      [line && line.name !== CAUSES[cause] && `${CAUSES[cause]}: ${line.name}`, CAUSES[cause]];
    const text = texts.find((one) => one && ctx.measureText(one).width < length - 6);
    ctx.fillStyle = cause === 0 ? palette.ink : '#14181e';
    if (text) ctx.fillText(text, left + 3, height / 2 + 0.5);
  });
  ctx.lineWidth = 2;
  ctx.strokeStyle = palette.selection;
  for (const [left, length] of marks) ctx.strokeRect(left, 1, Math.max(length - 1, 1), height - 2);
}
