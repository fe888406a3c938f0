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

// For each address, the link by which the reader left it, where the focus returns on Back.
const exits = new Map();

// Drawing a view replaces its elements, so the focus goes to the one with the same id, to the link
// that was followed from here, or else to the view.
function moveFocus(id, sameView) {
  const exit = !sameView && [...byId('view').querySelectorAll('a')].find(
    (anchor) => anchor.hash === exits.get(location.hash));
  const successor = exit || byId(id) || byId('view');
  successor.focus({preventScroll: !exit});
}

// The controls are kept while the reader types in one.
function showView({keepControls = false} = {}) {
  const controls = new Controls();
  const view = VIEWS.has(controls.state.get('view')) ? controls.state.get('view') : 'league';
  const {activeElement} = document;

  destroyPlots();
  takenIds.clear();
  const elements = VIEWS.get(view)(controls);
  fill('view', controls.warnings.map(warning), elements);
  fill('tabs', TABS.map((name) => Object.assign(link(name, {view: name}),
    {id: `tab:${name}`, ariaCurrent: name === view ? 'page' : null})));
  if (!keepControls) fill('controls', controls.elements);
  const kernel = document.querySelector('h2.kernel');
  byId('view').ariaLabel = kernel ? kernel.textContent : view;
  document.title = `${byId('view').ariaLabel} · ${DATA.title}`;

  if (view !== shownView) scrollTo(0, 0);
  if (shownView && !activeElement.isConnected) moveFocus(activeElement.id, view === shownView);
  else if (shownView && view !== shownView) moveFocus('', false);
  shownView = view;
}

byId('title').textContent = DATA.title;
byId('view').addEventListener('click', ({target}) => {
  const anchor = target.closest('a');
  if (anchor) exits.set(location.hash, anchor.hash);
});
addEventListener('hashchange', () => showView());
matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => showView());
showView();
