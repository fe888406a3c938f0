// Shows the view that the address names.
'use strict';

const VIEWS = new Map([
  ['league', leagueView],
  ['kernels', kernelsView],
  ['history', historyView],
  ['compare', compareView],
  ['kernel', kernelView],
]);
const TABS = ['league', 'kernels', ...REVISIONS.length > 1 ? ['history', 'compare'] : []];

let shownView;

// The controls are kept while the reader types in one.
function showView({keepControls = false} = {}) {
  const controls = new Controls();
  const view = VIEWS.has(controls.state.get('view')) ? controls.state.get('view') : 'league';
  const focused = document.activeElement.id;
  const fill = (id, ...children) => document.getElementById(id).replaceChildren(...children);

  destroyPlots();
  const elements = VIEWS.get(view)(controls).flat(Infinity);
  fill('view', el('div', {}, controls.warnings.map(warning), elements));
  const tab = (name) =>
    Object.assign(link(name, {view: name}), {ariaCurrent: name === view ? 'page' : null});
  fill('tabs', ...TABS.map(tab));
  if (!keepControls) fill('controls', ...controls.elements);
  document.title = `${view === 'kernel' ? controls.state.get('kernel') : view} · ${DATA.title}`;

  const successor = focused && document.getElementById(focused);
  if (view !== shownView) scrollTo(0, 0);
  else if (successor) successor.focus({preventScroll: true});
  shownView = view;
}

document.getElementById('title').textContent = DATA.title;
addEventListener('hashchange', () => showView());
matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => showView());
showView();
