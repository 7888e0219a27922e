// The data, and the pieces that every section is made of. Text enters the page only as text nodes.

const byId = (id) => document.getElementById(id);
const embedded = (id) => JSON.parse(byId(id).textContent);
const whole = embedded('figures');
const messages = embedded('messages');
const threads = embedded('rows').map((row) => {
  const [[id, site, title, url], [asked, posts], labels, [resolved, unanswered], [accepted, fix, hours], [errors, lines], alike,
    [note, elsewhere], sparse] = row;
  const [cause, status] = labels.map((label) => label && { label: label[0], confidence: label[1], confident: label[2] });
  return {
    id, site, title, url, asked, posts, cause, status, resolved, unanswered, accepted, hours, errors, lines, note, elsewhere,
    fix: fix && { post: fix[0], excerpt: fix[1] },
    alike: alike && { place: alike[0], score: alike[1] },
    ...sparse,
  };
});

/** Every filter and order stands in the address, so that it survives a reload and can be sent on. */
let settings = new URLSearchParams(location.hash.slice(1));
const setting = (name) => settings.get(name) ?? '';

function remember(changes) {
  for (const [name, value] of Object.entries(changes)) {
    if (value || value === 0) settings.set(name, value);
    else settings.delete(name);
  }
  history.replaceState(null, '', `#${settings}`);
}

const SCOPES = { '': 'Threads', with: 'Threads with a GPU', without: 'Threads without a GPU' };
const scopeName = () => ['with', 'without'].find((name) => name === setting('gpu') && whole.gpu?.[name]) ?? '';
/** The figures, their causes and the threads that the GPU filter leaves. Every section is drawn from these. */
let figures, causes, scope, isInScope;

function settleScope() {
  const name = scopeName();
  figures = { ...whole, ...whole.gpu?.[name] };
  causes = figures.causes ?? [];
  isInScope = (thread) => !name || thread.gpu === (name === 'with');
  scope = threads.filter(isInScope);
}

/** `h('td.number', {title: 'a tip'}, 'text', element)`. Children that are null or false are left out. */
function h(selector, properties, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...children.flat(2).filter((child) => child != null && child !== false));
  return element;
}

const number = (value) => value.toLocaleString('en-US');
const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? '' : 's'}`;
const percent = (share) => (share > 0 && share < 0.005 ? '<1%' : `${Math.round(100 * share)}%`);
const interval = ([low, high]) => `${[low, high].map((end) => Number((100 * end).toFixed(high < 0.02 ? 1 : 0))).join('–')}%`;
const extent = (share) => `${(100 * share).toFixed(2)}%`;

const UNITS = [['year', 8760], ['day', 24], ['hour', 1], ['minute', 1 / 60]];

function duration(hours) {
  if (hours < 24 && figures.time_to_fix.bins[1].from_hours === 24) return 'under a day';
  const [unit, size] = UNITS.find(([, size]) => hours >= size) ?? UNITS.at(-1);
  return counted(Number((hours / size).toFixed(hours / size < 10 && size >= 1 ? 1 : 0)), unit);
}

/** The commonest causes have the strong colours, and the rest paler ones. */
const COLOURS = 8;
const colours = new Map((whole.causes ?? []).map((cause, rank) =>
  [cause.label, rank < COLOURS ? `var(--series-${rank})` : `oklch(${rank % 2 ? 0.58 : 0.72} 0.075 ${(rank * 137.5) % 360})`]));
const colour = (label) => colours.get(label) ?? 'var(--other)';
const dot = (label) => h('span.dot', { style: `background:${colour(label)}` });
const muted = (...children) => h('span.muted', {}, ...children);
/** `uncorrected` is the share before a labelled sample corrected it. */
const withInterval = (share, bounds, uncorrected) =>
  h('span', { title: uncorrected == null ? '' : `Corrected from ${percent(uncorrected)}` },
    percent(share), h('span.muted.bounds', {}, interval(bounds)));
const unsure = (guess) => !guess.confident && h('span.unsure', { title: 'Check this label before relying on it' }, 'unsure');
const action = (onclick, title, ...children) => h('button.plain', { onclick, title }, ...children);
const link = ({ url, title }) => (url ? h('a', { href: url, rel: 'noreferrer', target: '_blank' }, title) : title);
/** What a look-alike was about. */
const about = (cause, note) => (cause || note ? ` — ${[cause, note].filter(Boolean).join(': ')}` : null);

const PLACEHOLDER = /<(n|path|address|url)>/g;

function errorMessage(text) {
  const parts = text.split(PLACEHOLDER);
  return h('code', {}, parts.map((part, place) => (place % 2 ? h('var', {}, part) : part)));
}

function card(id, title, remark, ...content) {
  return h('section.card', { id }, h('h2', {}, title), h('p.muted', {}, remark), ...content);
}

/** The first of `items`, with a button that lists them all in the table of threads, by these `filters`. */
function shortList(first, items, describe, filters) {
  return [h('ul', {}, items.slice(0, first).map((item) => h('li', {}, describe(item)))),
    items.length > 0 && h('button.plain.more', { onclick: () => showThreads(filters) }, `List all ${number(items.length)} in the table`)];
}

/** A list to choose from, which shows and keeps the setting `name`. Each option is a value and its text. */
function chooser(name, ariaLabel, options, redraw) {
  const oninput = () => {
    remember({ [name]: select.value });
    redraw();
  };
  const select = h('select', { id: `choose-${name}`, ariaLabel, oninput },
    options.map(([value, text]) => new Option(text, value, false, value === setting(name))));
  return select;
}
