// What both pages are built from. Text enters a page only through el(), which never parses it.
'use strict';

// A property with a hyphen in its name is an attribute.
function el(name, properties, ...children) {
  const element = document.createElement(name);
  for (const [key, value] of Object.entries(properties)) {
    if (key.includes('-')) element.setAttribute(key, value);
    else element[key] = value;
  }
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) element.append(child);
  }
  return element;
}

const byId = (id) => document.getElementById(id);
const fill = (id, ...children) => byId(id).replaceChildren(...el('div', {}, children).childNodes);

const note = (...children) => el('p', {className: 'note'}, ...children);
const warning = (text) => el('p', {className: 'warning'}, text);
const heading = (text) => el('h2', {}, text);
const tag = (text, title = '') => el('span', {className: 'tag', title}, text);
const folded = (summary, ...children) => el('details', {}, el('summary', {}, summary), children);

const themed = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

const sum = (values) => values.reduce((total, value) => total + value, 0);
const distinct = (values) => [...new Set(values)];

const NUMBERS = new Intl.NumberFormat('en-US', {maximumFractionDigits: 1});
const SHARES = new Intl.NumberFormat('en-US', {maximumFractionDigits: 3});
const numberText = (value) =>
  (Number.isNaN(value) ? '' : (Math.abs(value) < 1 ? SHARES : NUMBERS).format(value + 0));
const countText = (count, one, many = `${one}s`) =>
  `${numberText(count)} ${count === 1 ? one : many}`;
const shareText = (share) => (Number.isNaN(share) ? '' : `${(100 * share).toFixed(1)}%`);

// A mean of ratios that cancel is 1 only up to rounding.
function percentText(ratio) {
  if (Number.isNaN(ratio)) return '';
  const size = Math.abs(100 * (ratio - 1));
  if (size < 1e-9) return '0%';
  if (size < 0.005) return '<0.01%';
  return `${ratio > 1 ? '+' : '−'}${size.toFixed(size < 0.05 ? 2 : 1)}%`;
}

// As error_text() in reports/results/ties.cc.
function errorText(share) {
  const size = Math.max(100 * share, 0.01);
  return share > 0 ? `±${size.toFixed(size < 0.095 ? 2 : 1)}%` : '';
}

// As reports/results/ties.h. An estimate has a `value` and an `error`.
const isTie = (a, b) => Math.abs(a.value - b.value) <= a.error + b.error;

// Cause 0 is an issue, and the others are the stalls in the order of the results' columns.
const causeNames = (stalls) => ['issued', ...stalls].map((name) => name.replace('_', ' '));
const causeSwatch = (cause, text) => el('span', {className: `swatch cause${cause}`}, text);

// `shares` has one for each cause, and `length` is a share of the room. The style sheet hides a
// label that does not fit whole.
function stallBar(names, shares, length) {
  return el('div', {className: 'bar', 'aria-hidden': true}, shares.map((share, cause) => {
    const title = `${names[cause]} ${Math.round(100 * share)}%`;
    const style = `width: ${100 * share * length}%`;
    return share > 0 && el('span', {className: `cause${cause}`, title, style}, el('b', {}, title));
  }));
}

// The name in full, where the short one leaves something out.
function fullName(name, signature, symbol) {
  const others = distinct([signature, symbol]).filter((text) => text && text !== name);
  return (others.length > 0 || name.length > 120) && folded('Full name',
    (others.length > 0 ? others : [name]).map((text) => el('p', {className: 'symbol'}, text)));
}

// A table that is wider than the page scrolls by itself, also by keyboard, and keeps its first
// column in sight.
const WIDE_TABLES = new ResizeObserver((entries) => requestAnimationFrame(() => {
  for (const {target: frame} of entries) {
    const wide = frame.isConnected && frame.firstChild.offsetWidth > frame.offsetWidth + 1;
    frame.classList.toggle('wide', wide);
    if (wide) frame.tabIndex = 0;
    else frame.removeAttribute('tabindex');
    if (!frame.isConnected) WIDE_TABLES.unobserve(frame);
  }
}));

function tableFrame(name, ...parts) {
  const frame = el('div', {className: `table ${name}`, role: 'group', ariaLabel: name},
    el('table', {}, parts));
  WIDE_TABLES.observe(frame);
  return frame;
}
