// Builds the page. The address keeps the selected instruction, so that a link opens on it.
'use strict';

const LISTING = new Listing();
const EXCERPTS = findExcerpts();
const TIMELINE = EXCERPTS.length > 0 ? new Timeline(EXCERPTS) : undefined;

function lineInAddress() {
  const label = new URLSearchParams(location.hash.slice(1)).get('line');
  return label && ALL_LINES.find((line) => lineLabel(line) === label);
}

function showPage() {
  const sections = [
    ['why', 'Why', summarySection()],
    ['loops', 'Loops', loopSection()],
    ['code', 'Instructions', LISTING.section()],
    ['timeline', 'Timeline', TIMELINE ? TIMELINE.section() : []],
    ['registers', 'Registers', registerSection()],
    ['source', 'Source', sourceSection()],
  ].filter(([, , elements]) => elements.length > 0);
  const names = distinct(RUNS.map((run) => run.name));
  document.title = `${names.join(' and ')} · bench_sched explain`;
  fill('head', el('h1', {className: 'kernel'}, names.join(' and ')),
    el('nav', {}, sections.map(([id, text]) => el('a', {href: `#${id}`}, text))));
  fill('sections', sections.map(([id, , elements]) => el('section', {id}, elements)));

  const asked = lineInAddress();
  select(asked || LISTING.byCost[0] || ALL_LINES[0]);
  const place = asked ? byId('code') : byId(location.hash.slice(1));
  if (place) place.scrollIntoView();

  // Browsers limit how often the address may change, and a held key is faster than that.
  let timer;
  SELECTION.listeners.push((line) => {
    clearTimeout(timer);
    timer = setTimeout(() => history.replaceState(null, '', `#line=${lineLabel(line)}`), 150);
  });
  addEventListener('hashchange', () => lineInAddress() && select(lineInAddress()));
}

showPage();
