// Tables, and their sorting.

/** Items without the value come last, in either direction. */
function sorted(items, key, sign) {
  const keyed = items.map((item) => [key(item), item]);
  keyed.sort(([a], [b]) => (a == null) - (b == null) || (a < b ? -sign : a > b ? sign : 0));
  return keyed.map(([, item]) => item);
}

/** An order is the name of one of `keys`, after a minus where it descends. */
function inOrder(items, keys, order) {
  const name = order.replace(/^-/, '');
  return Object.hasOwn(keys, name) ? sorted(items, keys[name], name === order ? 1 : -1) : items;
}

/** A heading that keeps its `first` order in the setting `by`, or on a second click the reverse, and then calls `redraw`. */
function sortButton(by, first, redraw) {
  const name = first.replace(/^-/, '');
  const [id, current] = [`${by}-${name}`, setting(by)];
  const onclick = () => {
    remember({ [by]: current !== first ? first : first === name ? `-${name}` : name });
    redraw();
    byId(id).focus();
  };
  return h('button.plain', { id, onclick, title: 'Sort' }, name, current === name && ' ▲', current === `-${name}` && ' ▼');
}

/** A column has a `head`, a `cell` function, perhaps a `kind` (its classes), and may be false. */
function table(columns, items, onclick) {
  const shown = columns.filter(Boolean);
  const cell = (tag, column, content) => h(column.kind ? `${tag}.${column.kind}` : tag, {}, content);
  const row = (item) => h(onclick ? 'tr.pick' : 'tr', { onclick: onclick && (() => onclick(item)) },
    shown.map((column) => cell('td', column, column.cell(item))));
  const head = h('tr', {}, shown.map((column) => cell('th', column, column.head)));
  return h('div.scrolls', {}, h('table', {}, h('thead', {}, head), h('tbody', {}, items.map(row))));
}

/** The table of the first `first` items, with a button for the rest. It can be sorted by each column that has a `key` function. */
function shortTable(first, columns, items, onclick) {
  const [box, shown] = [h('div', {}), columns.filter(Boolean)];
  const by = `${shown[0].head}-order`;
  const keys = Object.fromEntries(shown.filter((column) => column.key).map((column) => [column.head, column.key]));
  const sortable = (column) =>
    ({ ...column, head: sortButton(by, column.kind?.startsWith('number') ? `-${column.head}` : column.head, draw) });
  let length = first;
  const showAll = () => {
    length = items.length;
    draw();
  };
  function draw() {
    const rows = inOrder(items, keys, setting(by)).slice(0, length);
    box.replaceChildren(table(shown.map((column) => (column.key ? sortable(column) : column)), rows, onclick));
    if (items.length > length) box.append(h('button.plain.more', { onclick: showAll }, `Show all ${number(items.length)}`));
  }
  draw();
  return box;
}
