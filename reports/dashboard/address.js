// All that the reader has chosen is in the address, so that any view can be shared. This file has
// the links that change it, and the controls.
'use strict';

// The choices that hold from one view to the next.
const CARRIED = ['branch', 'revision', 'from', 'baseline', 'scheduler', 'metric', 'target',
  'search'];

const currentState = () => new URLSearchParams(location.hash.slice(1));

function addressWith(changes, state = currentState()) {
  for (const [name, value] of Object.entries(changes)) {
    if (value === undefined) state.delete(name);
    else state.set(name, value);
  }
  return `#${state}`;
}

// A whole commit hash would crowd a chart.
function revisionText(revision) {
  return REVISIONS[revision].name.replace(/^([0-9a-f]{10})[0-9a-f]{22,}$/, '$1');
}

const revisionNamed = (name) => REVISIONS.findIndex((revision) => revision.name === name);

// The choices that show this run. It names its own branch.
const atRevision = (revision) => ({revision: REVISIONS[revision].name, branch: undefined});

// To another view. What Compare calls `to` is the revision of the others.
function link(text, changes) {
  const old = currentState();
  const state = new URLSearchParams([...old].filter(([name]) => CARRIED.includes(name)));
  if (old.has('to')) addressWith({revision: old.get('to'), branch: undefined}, state);
  addressWith(changes, state);
  if (changes.view === 'compare' && state.has('revision')) {
    addressWith({to: changes.to || state.get('revision'), revision: undefined}, state);
  }
  return el('a', {href: `#${state}`}, text);
}

function compareLink(text, from, to, state) {
  const pair = {from: REVISIONS[from].name, to: REVISIONS[to].name};
  return link(text, {view: 'compare', ...pair, ...state});
}

// To the kernel in this run, and to its own page if one of `allSeries` has one in this run.
function kernelLink(launch, revision, {from, allSeries = launch.series} = {}) {
  const {name, workload, kernel, target, variant} = launch;
  const anchor = link(name, {
    view: 'kernel', workload, kernel, target, variant, ...atRevision(revision),
    ...from === undefined ? {} : {from: REVISIONS[from].name},
  });
  Object.assign(anchor, {className: 'name', title: `${workload}: ${name}`});
  const page = launch.pages.find((one) => allSeries.some((its) => explains(one, its, revision)));
  return page ? el('span', {className: 'named'}, anchor, whyLink(page, name)) : anchor;
}

const whyLink = (page, name) =>
  el('a', {className: 'why', href: page.address, ariaLabel: `why: ${name}`}, 'why');

// The choices that a view offers. Asking for one adds its control to the page.
class Controls {
  constructor() {
    this.state = currentState();
    this.elements = [];
    this.warnings = [];
  }

  // `key` gives an option's text in the address, and `resets` names choices that depend on it.
  choose(name, options, {initial = options[0], key = String, text = key, resets = []} = {}) {
    const wanted = this.state.get(name);
    const found = options.find((option) => key(option) === wanted);
    if (wanted !== null && found === undefined) {
      this.warnings.push(`The link asks for ${name} “${wanted}”, which this view does not have.`);
    }
    const chosen = found === undefined ? initial : found;
    if (options.length < 2) return chosen;
    const select = el('select', {id: name}, options.map(
      (option) => el('option', {value: key(option), selected: option === chosen}, text(option))));
    select.onchange = () => {
      const dropped = Object.fromEntries(resets.map((other) => [other, undefined]));
      location.hash = addressWith({...dropped, [name]: select.value});
    };
    this.elements.push(el('label', {}, name, select));
    return chosen;
  }

  metric() { return this.choose('metric', METRICS, {key: (metric) => metric.name}); }

  // The revisions of the chosen branch, which by default is that of the chosen revision.
  branch() {
    const {branch: initial = BRANCHES[0]} =
      REVISIONS[revisionNamed(this.state.get('revision'))] || {};
    const text = (branch) => branch || '(none)';
    return revisionsOn(
      this.choose('branch', BRANCHES, {initial, text, resets: ['revision', 'from']}));
  }

  revision(name, revisions, initial = revisions.at(-1)) {
    const text = (i) => [revisionText(i), REVISIONS[i].branch, REVISIONS[i].date.slice(0, 10)]
      .filter(Boolean).join(' · ');
    const resets = name === 'revision' ? ['from'] : [];
    return this.choose(
      name, [...revisions].reverse(), {initial, key: (i) => REVISIONS[i].name, text, resets});
  }

  baseline(schedulers) {
    return this.choose('baseline', schedulers, {initial: chooseBaseline(schedulers)});
  }

  // The launches on the chosen target that have every word that the reader typed.
  launches() {
    const target = this.choose('target', TARGETS.length > 1 ? ['all', ...TARGETS] : TARGETS,
      {text: (name) => name || '(none)'});
    const value = this.state.get('search') || '';
    const input = el('input', {id: 'search', type: 'search', value, placeholder: 'kernel or file'});
    input.oninput = () => {
      history.replaceState(null, '', addressWith({search: input.value || undefined}));
      showView({keepControls: true});
    };
    this.elements.push(el('label', {}, 'search', input));
    return matching(LAUNCHES, value).filter((one) => target === 'all' || one.target === target);
  }
}
