// The table of threads. Only one page of it is in the document, so that it stays quick at any size.

const PAGE_ROWS = 25;
const HAS_WAITS = threads.some((thread) => thread.state || thread.waiting);
const isUnsure = (guess) => guess?.confident === false;
/** A view with a `rank` lists its threads in that order. */
const VIEWS = {
  resolved: { name: 'Resolved or marked', keeps: (thread) => thread.resolved },
  unmarked: { name: 'Solved, not marked', keeps: (thread) => thread.unmarked, rank: (thread) => -thread.status.confidence },
  unanswered: { name: 'Unanswered', keeps: (thread) => thread.unanswered },
  alike: { name: 'With a solved look-alike', keeps: (thread) => thread.alike, rank: (thread) => -thread.alike.score },
  unsure: { name: 'Unsure cause', keeps: (thread) => isUnsure(thread.cause) },
  sure: { name: 'Confident cause', keeps: (thread) => thread.cause?.confident },
  unsureStatus: { name: 'Unsure status', keeps: (thread) => isUnsure(thread.status) },
};
/** The lists to choose from: a name, the text for no choice, and a thread's value or values. */
const FILTERS = {
  cause: ['Cause', 'Any cause', (thread) => thread.cause?.label],
  status: ['Status', 'Any status', (thread) => thread.status?.label],
  state: ['State', 'Open or closed', (thread) => thread.state],
  waiting: ['Waiting on', 'Waiting on anyone', (thread) => thread.waiting],
  tag: ['Tag', 'Any tag', (thread) => thread.tags],
  ...Object.fromEntries(TASKS.map((task) => [`task-${task}`, [task, `Any ${task}`, (thread) => thread.tasks?.[task]]])),
  site: ['Site', 'Any site', (thread) => thread.site],
};
const valuesOf = (filter, thread) => [FILTERS[filter][2](thread) ?? []].flat();
const messagePlace = () => (setting('error') ? messages.indexOf(setting('error')) : -1);
/** The filters that charts set. Each turns its setting into a `name` and a `keeps` function. */
const CHIPS = {
  error(message) {
    const place = messagePlace();
    return { name: errorMessage(message), keeps: (thread) => thread.errors.includes(place) };
  },
};
const ORDERS = {
  thread: (thread) => thread.title.toLowerCase(),
  cause: (thread) => thread.cause?.label,
  confidence: (thread) => thread.cause?.confidence,
  status: (thread) => thread.status?.label ?? thread.resolved,
  waiting: (thread) => (thread.waiting ? thread.backlog?.days : null),
  posts: (thread) => thread.posts,
  asked: (thread) => thread.asked,
};

const state = { page: 0, matches: threads };

function applyFilters() {
  const view = Object.hasOwn(VIEWS, setting('view')) && VIEWS[setting('view')];
  const isSet = (name) => setting(name) !== '';
  const chips = Object.keys(CHIPS).filter(isSet).map((chip) => ({ chip, ...CHIPS[chip](setting(chip)) }));
  const hasValue = (filter, value) => (thread) => valuesOf(filter, thread).includes(value);
  const tests = [
    ...Object.keys(FILTERS).filter(isSet).map((filter) => hasValue(filter, setting(filter))),
    ...chips.map((chip) => chip.keeps),
    ...(view ? [view.keeps] : []),
  ];
  const kept = scope.filter((thread) => tests.every((keeps) => keeps(thread)));
  state.matches = inOrder(search(view.rank ? sorted(kept, view.rank, 1) : kept, setting('search')), ORDERS, setting('order'));
  const remove = (chip) => () => {
    remember({ [chip]: null });
    applyFilters();
  };
  byId('chips').replaceChildren(
    ...chips.map(({ chip, name }) => h('button.chip', { onclick: remove(chip), title: 'Remove this filter' }, name, ' ✕')));
  const isFiltered = tests.length > 0 || isSet('search');
  byId('clear').hidden = !isFiltered;
  byId('save').disabled = state.matches.length === 0;
  byId('count').textContent = [isFiltered && `${number(state.matches.length)} of`, counted(scope.length, 'thread'),
    scopeName() && `${scopeName()} a GPU`].filter(Boolean).join(' ');
  showPage(0);
}

/** Replaces the table's filters with these settings, and goes to it. */
function showThreads(filters) {
  const names = ['search', 'view', 'order', ...Object.keys(FILTERS), ...Object.keys(CHIPS)];
  remember(Object.fromEntries(names.map((name) => [name, filters[name]])));
  drawTable();
  byId('threads').scrollIntoView();
}

const sortBy = (order) => sortButton('order', order, applyFilters);

function threadCell(thread) {
  const { fix, alike, errors, elsewhere, tags = [], tasks = {} } = thread;
  const solved = lookAlike(thread);
  const excerpt = (name, { post, excerpt }) => h('details', {}, h('summary', {}, `${name} post ${post}`), h('pre', {}, excerpt));
  return [
    h('div', {}, h('span.title', {}, link(thread)), ' ', !thread.url && muted(thread.id),
      [...tags, ...Object.entries(tasks).flatMap(([task, labels]) => labels.map((label) => `${task}: ${label}`))]
        .map((tag) => [' ', h('span.tag', {}, tag)])),
    thread.backlog?.duplicate_of && h('div.muted', {}, 'Likely duplicate ', backlogRemark('duplicates', thread)),
    errors.length > 0 && h('div.muted', {}, errorMessage(messages[errors.find((place) => place === messagePlace()) ?? errors[0]])),
    fix && excerpt(fix.post === thread.accepted ? 'Accepted answer in' : 'Likely fix in', fix),
    solved && h('div.muted', {}, `Solved look-alike (${alike.score.toFixed(2)}): `, link(solved),
      about(solved.cause?.confident && solved.cause.label, solved.note)),
    solved?.fix && excerpt('Its fix in', solved.fix),
    elsewhere && h('div.muted', {}, `Solved elsewhere (${elsewhere.score.toFixed(2)}): `,
      link({ url: elsewhere.url, title: elsewhere.url.replace('https://', '') }), about(elsewhere.cause, elsewhere.note)),
  ];
}

const guessCell = (guess) => guess && [guess.label, h('div', {}, muted(percent(guess.confidence)), ' ', unsure(guess))];
const markCell = (thread) => thread.accepted !== null && h('div.marked', {}, '✓ marked');

function waitCell({ state: openOrClosed, waiting, backlog }) {
  const days = backlog?.days == null ? '' : `, ${counted(backlog.days, 'day')}`;
  return [openOrClosed, waiting && h('div.muted', {}, `on ${waiting === 'asker' ? 'the' : 'a'} ${waiting}${days}`)];
}

function showPage(page) {
  state.page = page;
  const [from, to] = [page * PAGE_ROWS, Math.min((page + 1) * PAGE_ROWS, state.matches.length)];
  const columns = [
    { head: sortBy('thread'), kind: 'thread', cell: threadCell },
    figures.causes && {
      head: [sortBy('cause'), ' · ', sortBy('confidence')],
      kind: 'label',
      cell: ({ cause }) => cause && [dot(cause.label), guessCell(cause)],
    },
    (figures.statuses || figures.resolution) && {
      head: sortBy('status'),
      kind: 'label',
      cell: (thread) => [guessCell(thread.status), markCell(thread)],
    },
    HAS_WAITS && { head: whole.backlog ? ['state · ', sortBy('-waiting')] : 'waiting', kind: 'label', cell: waitCell },
    { head: sortBy('-posts'), kind: 'number.lesser', cell: (thread) => number(thread.posts) },
    figures.timeline && { head: sortBy('-asked'), kind: 'number', cell: (thread) => thread.asked },
  ];
  const rows = state.matches.slice(from, to);
  byId('table').replaceChildren(rows.length ? table(columns, rows) : h('p.empty', {}, 'No thread matches these filters.'));
  byId('pager').hidden = state.matches.length <= PAGE_ROWS;
  byId('range').textContent = `${number(from + 1)}–${number(to)} of ${number(state.matches.length)}`;
  byId('previous').disabled = page === 0;
  byId('next').disabled = to === state.matches.length;
}

/** A list is offered where it has a choice to make, or holds one. */
function filterChooser(filter) {
  const counts = new Map(setting(filter) ? [[setting(filter), 0]] : []);
  for (const value of scope.flatMap((thread) => valuesOf(filter, thread))) counts.set(value, (counts.get(value) ?? 0) + 1);
  const options = sorted([...counts], ([, count]) => count, -1).map(([value, count]) => [value, `${value} (${number(count)})`]);
  const [name, any] = FILTERS[filter];
  const hasChoice = setting(filter) || [...counts.values()].some((count) => count < scope.length);
  return hasChoice ? [chooser(filter, name, [['', any], ...options], applyFilters)] : [];
}

function drawTable() {
  const views = Object.entries(VIEWS).filter(([view, { keeps }]) => view === setting('view') || scope.some(keeps));
  byId('search').value = setting('search');
  byId('filters').replaceChildren(...Object.keys(FILTERS).flatMap(filterChooser),
    chooser('view', 'Kind of thread', [['', 'All threads'], ...views.map(([view, { name }]) => [view, name])], applyFilters));
  applyFilters();
}

function startTable() {
  byId('search').oninput = () => {
    remember({ search: byId('search').value });
    applyFilters();
  };
  const turn = (step) => () => {
    showPage(state.page + step);
    byId('threads').scrollIntoView();
  };
  byId('previous').onclick = turn(-1);
  byId('next').onclick = turn(1);
  byId('clear').onclick = () => showThreads({});
  byId('save').onclick = () => saveCsv(state.matches);
  byId('threads').hidden = false;
}
