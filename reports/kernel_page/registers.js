// The live registers along the listing, over the occupancy steps.
'use strict';

const REGISTER_MARGINS = {left: 34, right: 76, top: 8, bottom: 8};

function paintRegisters(ctx, width, height) {
  const {left, right, top, bottom} = REGISTER_MARGINS;
  const {steps, loops} = RUNS.at(-1);
  const needed = Math.max(MOST_LIVE, largest(RUNS, (run) => run.row.registers));
  const [most] = steps.find(([registers]) => registers >= needed) || [needed];
  const ceiling = Math.min(most, 2 * needed);
  const x = (row) => left + row / ROWS.length * (width - left - right);
  const y = (registers) => height - bottom - registers / ceiling * (height - top - bottom);

  ctx.fillStyle = themed('shade');
  for (const {lines} of loops.filter((loop) => loop.lines.length > 0)) {
    ctx.fillRect(x(lines[0].row), top, x(lines.at(-1).row + 1) - x(lines[0].row), y(0) - top);
  }
  ctx.fillStyle = themed('quiet');
  stroke(ctx, themed('quiet'), `M ${left} ${y(0)} H ${width - right}`);
  let labelled = Infinity;
  for (const [registers, waves] of steps) {
    const level = Math.round(y(Math.min(registers, ceiling))) + 0.5;
    if (registers <= ceiling) {
      stroke(ctx, themed('quiet'), `M ${left} ${level} H ${width - right}`, [2, 4]);
    }
    if (level > labelled - 12) continue;
    labelled = level;
    ctx.textAlign = 'right';
    ctx.fillText(Math.min(registers, ceiling), left - 5, level);
    ctx.textAlign = 'left';
    ctx.fillText(countText(waves, 'wave'), width - right + 6, level);
    if (registers >= ceiling) break;
  }
  ctx.lineWidth = 1.5;
  for (const run of RUNS) {
    // The highest in each pixel, so that no peak is lost.
    const peaks = new Map();
    for (const {row, live} of run.lines) {
      const pixel = Math.round(x(row));
      peaks.set(pixel, Math.max(peaks.get(pixel) || 0, live));
    }
    const path = [...peaks].map(
      ([pixel, live], i) => (i === 0 ? `M ${pixel} ${y(live)}` : `H ${pixel} V ${y(live)}`));
    stroke(ctx, runColour(run), `${path.join(' ')} H ${width - right}`,
      run === RUNS.at(-1) ? [] : [5, 2]);
  }
  if (SELECTION.line) stroke(ctx, themed('text'), `M ${x(SELECTION.line.row)} ${top} V ${y(0)}`);
}

function peakNote(run) {
  const peak = run.lines.reduce((a, b) => (b.live > a.live ? b : a));
  const {registers, waves, limited_by: limit, spills, fills} = run.row;
  const [fewer, more] = run.steps.findLast(([, its]) => its > waves) || [];
  return el('p', {className: 'fact'}, runTag(run), ` ${numberText(peak.live)} live at `,
    lineLink(peak), `, and ${numberText(registers)} allocated under a cap of ${run.cap}: `,
    `${countText(waves, 'wave')} on a core, limited by ${limit.replace('_', ' ')}.`,
    more && ` With ${fewer} or fewer, ${more} would fit.`,
    spills + fills > 0 && ` It has ${countText(spills, 'spill')} and ${countText(fills, 'fill')}.`);
}

function registerSection() {
  const onclick = ({offsetX, target}) => {
    const {left, right} = REGISTER_MARGINS;
    const row = (offsetX - left) / (target.clientWidth - left - right) * ROWS.length;
    select(lineNear(row, SELECTION.line.run.side));
  };
  const drawing = new Drawing({
    className: 'registers', ariaLabel: 'live registers along the listing', onclick,
  }, paintRegisters);
  SELECTION.listeners.push(() => drawing.redraw());
  return [
    heading('Live registers and occupancy'),
    drawing.canvas,
    RUNS.map(peakNote),
    note('From the listing’s first line to its last, with the loops shaded. A dotted line is the ',
      'most registers with which so many waves fit', PAIRED && ' in B', '.'),
  ];
}
