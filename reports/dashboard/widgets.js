// The tables, and their columns.
'use strict';

const ROWS_AT_FIRST = 200;
const TIE = 'a tie, within the error';

function changeText(before, after) {
  if (before === after || (before > 0 && after > 0)) return percentText(ratioOf(before, after));
  return Number.isNaN(before + after) ? '' : `${numberText(before)} → ${numberText(after)}`;
}

const ended = (last) => tag(`ended at ${revisionText(last)}`);
const launchesText = (count) => countText(count, 'launch', 'launches');
const noMatch = () => [note('No kernel matches.')];

// Every view begins its count so, and then says what it adds or leaves out.
const censusText = (launches, revision) =>
  `${launchesText(launches.filter((one) => one.present(revision)).length)} in ` +
  revisionText(revision);

// A column has a `name`, the `value` of a row by which it sorts, and optionally a `cell` to show
// and a `label` for its head.
const textColumn = (name, value, cell = value) => ({name, value, cell, className: 'text'});
const numberColumn = (name, value, text = numberText) =>
  ({name, value, cell: (row) => text(value(row))});

// Blue is better and orange worse. The text says the same with its sign. A tie has no colour.
function changeCell(metric, before, after, tie = false) {
  const cell = el('td', {}, changeText(before, after));
  const amount = harm(metric, before, after);
  if (Number.isNaN(amount)) return cell;
  cell.title = `${numberText(before)} → ${numberText(after)}`;
  if (tie) return Object.assign(cell, {className: 'quiet tie', title: `${cell.title}: ${TIE}`});
  const level = [DATA.drawMargin, 0.05, 0.15, 0.4].filter((edge) => Math.abs(amount) > edge).length;
  cell.className = level > 0 ? `${amount > 0 ? 'worse' : 'better'} level${level}` : 'quiet';
  return cell;
}

// `values` gives a row's figures before and after, and then whether they tie.
function changeColumn(name, metric, values) {
  return {
    name,
    value: (row) => harm(metric, ...values(row)),
    cell: (row) => changeCell(metric, ...values(row)),
  };
}

// `meanOf` gives the result of a MeanRatio.
function ratioColumn(name, metric, meanOf) {
  const blurred = (row) => meanOf(row).tie && meanOf(row).error > 0;
  const column = changeColumn(name, metric, (row) => [1, meanOf(row).ratio, blurred(row)]);
  const title = (row) => errorText(meanOf(row).error) + (blurred(row) ? `: ${TIE}` : '');
  return {...column, cell: (row) => Object.assign(column.cell(row), {title: title(row)})};
}

// The column, unless none of the rows has a value in it.
const unlessEmpty = (column, rows) => (rows.some((row) => column.cell(row)) ? [column] : []);

// The columns that name a launch, without those in which all launches agree.
function launchColumns(launchOf, linkOf) {
  const varies = (part) => LAUNCHES.some((launch) => launch[part] !== LAUNCHES[0][part]);
  const partColumn = (part) => textColumn(part, (row) => launchOf(row)[part], (row) => {
    const text = launchOf(row)[part];
    return el('span', {className: 'name quiet', title: text}, text);
  });
  return [
    textColumn('kernel', (row) => launchOf(row).name, linkOf),
    ...['workload', 'target', 'variant'].filter(varies).map(partColumn),
  ];
}

const COLLATOR = new Intl.Collator('en', {numeric: true});

// Rows without a value come last in both directions.
function sortRows(rows, column, direction) {
  const compare = (a, b) => {
    if (typeof a === 'string') return direction * COLLATOR.compare(a, b);
    return Number.isNaN(a) - Number.isNaN(b) || direction * (a - b) || 0;
  };
  return rows.map((row) => [column.value(row), row])
    .sort(([a], [b]) => compare(a, b)).map(([, row]) => row);
}

// The ids that the view has given out.
const takenIds = new Set();

// The same each time that a view is drawn, so that the focus can return to it.
function uniqueId(...words) {
  let id = words.map(encodeURIComponent).join(':');
  while (takenIds.has(id)) id += '+';
  takenIds.add(id);
  return id;
}

// An order is a column's name after "+" or "-". The address keeps it under the table's `name`.
function table(name, columns, rows, initialOrder = '') {
  const state = currentState();
  const columnOf = (order) => order && columns.find((column) => column.name === order.slice(1));
  const order = columnOf(state.get(name)) ? state.get(name) : initialOrder;
  const sortedBy = columnOf(order);
  const rising = order[0] !== '-';
  const sorted = sortedBy ? sortRows(rows, sortedBy, rising ? 1 : -1) : rows;
  const shown = state.get('rows') === 'all' ? sorted : sorted.slice(0, ROWS_AT_FIRST);

  const headerCell = (column) => {
    const rise = column === sortedBy ? !rising : column.className === 'text';
    const button = el('button', {id: uniqueId(name, column.name)}, column.label || column.name);
    button.onclick = () => {
      location.hash = addressWith({[name]: (rise ? '+' : '-') + column.name});
    };
    const ariaSort = column === sortedBy ? (rising ? 'ascending' : 'descending') : null;
    return el('th', {className: column.className || '', scope: 'col', ariaSort}, button);
  };
  const bodyCell = (column, row) => {
    const content = column.cell(row);
    if (content instanceof HTMLTableCellElement) return content;
    return el('td', {className: column.className || ''}, content);
  };
  const bodyRow = (row) => el('tr', {}, columns.map((column) => bodyCell(column, row)));
  const all = shown === sorted;
  const href = addressWith({rows: all ? undefined : 'all'});
  const toggle = el('a', {id: uniqueId(name, 'rows'), href},
    all ? `Show the first ${ROWS_AT_FIRST}` : 'Show all');
  return [
    tableFrame(name, el('thead', {}, el('tr', {}, columns.map(headerCell))),
      el('tbody', {}, shown.map(bodyRow))),
    rows.length > ROWS_AT_FIRST &&
      note(all ? 'All ' : `The first ${shown.length} of `, countText(rows.length, 'row'), '. ',
        toggle),
  ];
}
