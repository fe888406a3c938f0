// Each hot loop: its cycles an iteration, what bounds them, and the waits that fill the gap.
'use strict';

const METERS_OF_A_KIND = 4;
const SLIGHT_SHARE = 0.02;

// A label, a bar on the scale of the longest iteration, and a figure.
const meter = (label, parts, longest, figure) => [
  el('span', {}, label),
  el('span', {className: 'cost'}, parts.map(([className, cycles]) =>
    el('i', {className, style: `width: ${100 * Math.max(cycles, 0) / longest}%`}))),
  el('span', {}, figure),
];

const causeClass = (stall) => `cause${DATA.causes.indexOf(stall) + 1}`;

function loopCard(loop, longest) {
  if (!loop || !loop.hot) return el('div', {}, note('The other run has no such hot loop.'));
  const {run, hot: {cycles, trips, instructions, waves, share, bounds, waits, gapMeasured}} = loop;
  const linkTo = (line) => line >= 0 && lineLink(run.lines[line]);
  const notable = (items, size) => items.filter((item) => size(item) >= SLIGHT_SHARE * cycles)
    .slice(0, METERS_OF_A_KIND);
  const shown = distinct([...notable(bounds, (bound) => bound.cycles),
    ...bounds.filter((bound) => bound.through >= 0)]);
  const least = bounds[0].cycles;

  const boundMeter = (bound) => meter(
    [bound.name, bound.through >= 0 && [' through ', linkTo(bound.through)]],
    [['bound', bound.cycles]], longest,
    `${cyclesText(bound.cycles)}` +
      ('through' in bound ? '' : ` · ${Math.round(100 * bound.cycles / cycles)}% busy`));
  // The parts of the gap follow each other, from the first bound on.
  let reached = least;
  const gapMeter = ({stall, unit, awaited, others, gap}) => meter(
    [stall.replace('_', ' '), (awaited >= 0 || unit) && ': ', linkTo(awaited) || unit,
      others > 0 && ` and ${others} more`],
    [['', (reached += gap) - gap], [causeClass(stall), gap]], longest, `+${cyclesText(gap)}`);
  const gaps = notable(waits, (wait) => wait.gap);
  const caption = (text) => el('span', {className: 'caption quiet'}, text);
  return el('div', {},
    el('h3', {}, runTag(run), ' ', lineLink(loop.lines[0], loop.name), ': ',
      el('b', {}, `${cyclesText(cycles)} cycles an iteration`),
      waves >= 1.05 && [', and a SIMD ends ',
        el('b', {}, `one every ${cyclesText(cycles / waves)}`)]),
    note(`${countText(trips, 'trip')} of ${countText(instructions, 'instruction')} · `,
      `${countText(Math.round(10 * waves) / 10, 'wave')} in it on a SIMD · `,
      `${shareText(share)} of the time`),
    el('div', {className: 'meters'},
      meter('an iteration', [['bound', Math.min(least, cycles)],
        ...waits.map((wait) => [causeClass(wait.stall), wait.gap])], longest, cyclesText(cycles)),
      caption('No iteration can be shorter than'), shown.map(boundMeter),
      gaps.length > 0 && caption(`What fills the gap${gapMeasured ? '' : ', estimated'}`),
      gaps.map(gapMeter)));
}

function loopSection() {
  const shareOf = (pair) => largest(pair, (loop) => (loop && loop.hot ? loop.hot.share : 0));
  const pairs = loopPairs((loop) => loop.hot).sort((a, b) => shareOf(b) - shareOf(a));
  if (pairs.length === 0) return [];
  const cards = pairs.map((pair) => {
    const longest = largest(pair.filter((loop) => loop && loop.hot),
      ({hot}) => Math.max(hot.cycles, hot.bounds[0].cycles));
    return el('div', {className: 'loops'}, pair.map((loop) => loopCard(loop, longest)));
  });
  return [heading('Hot loops'), cards[0],
    cards.length > 1 && folded(countText(cards.length - 1, 'more loop'), cards.slice(1))];
}
