// The sections above the table, in the order of the page.

const LISTED = 6;

function countBar(group, largest) {
  const part = (selector, share) =>
    h(selector, { style: `width:${extent((share * group.share) / largest)};background-color:${colour(group.label)}` });
  const unsureShare = group.unsure / group.threads || 0;
  return h('div.bar', { title: `${counted(group.threads, 'thread')}, ${number(group.unsure)} unsure` },
    part('span', 1 - unsureShare), part('span.hatched', unsureShare));
}

function rateBar({ rate, rate_interval: [low, high] }) {
  return h('div.range', {},
    h('span.overall', { style: `left:${extent(figures.resolution.rate)}` }),
    h('span.interval', { style: `left:${extent(low)};width:${extent(high - low)}` }),
    h('span.point', { style: `left:${extent(rate)}` }));
}

/** For items of which `resolution` gives the `rate` and its interval. */
function rateColumns(resolution) {
  const cell = ({ rate, rate_interval: bounds, rate_uncorrected: uncorrected }) => withInterval(rate, bounds, uncorrected);
  return figures.resolution ? [
    { head: '', kind: 'drawing', cell: (item) => rateBar(resolution(item)) },
    { head: 'resolved', kind: 'number', key: (item) => resolution(item).rate, cell: (item) => cell(resolution(item)) },
  ] : [];
}

const threadsColumn = { head: 'threads', kind: 'number', key: (item) => item.threads, cell: (item) => number(item.threads) };

function groupColumns(head, groups) {
  return [
    { head, kind: 'label', key: (group) => group.label, cell: (group) => action(null, group.summary ?? 'List these threads', group.label) },
    { head: '', kind: 'drawing', cell: (group) => countBar(group, groups[0].share) },
    threadsColumn,
    { head: 'share', kind: 'number', key: (group) => group.share, cell: (group) => withInterval(group.share, group.share_interval, group.share_uncorrected) },
    { head: 'unsure', kind: 'number.lesser', key: (group) => group.unsure, cell: (group) => muted(number(group.unsure)) },
  ];
}

function causesCard() {
  if (!figures.causes) return null;
  const rates = figures.resolution;
  const columns = [
    ...groupColumns('cause', causes),
    ...rateColumns((cause) => cause.resolution),
    figures.time_to_fix && {
      head: 'to the fix',
      kind: 'number.lesser',
      key: (cause) => cause.time_to_fix?.median_hours,
      cell: ({ time_to_fix: time }) =>
        time && h('span', { title: `The median of ${counted(time.threads, 'thread')}` },
          duration(time.median_hours), h('span.muted.sample', {}, `n=${number(time.threads)}`)),
    },
  ];
  const explained = causes.filter((cause) => cause.summary);
  return card('causes', rates ? 'Causes, and how often they are resolved' : 'Causes',
    ['Each share has its 95% interval. Click a cause to list its threads, or a heading to sort. ',
      h('span.lesser', {}, 'Hatching marks unsure labels', rates && ', and the thin upright line is the overall rate', '.')],
    shortTable(25, columns, causes, (cause) => showThreads({ cause: cause.label })),
    explained.length > 0 && h('details.more', {}, h('summary', {}, 'What the causes mean'),
      h('dl', {}, explained.map((cause) => [h('dt', {}, cause.label), h('dd', {}, cause.summary)]))));
}

function statusesCard() {
  const { statuses } = figures;
  return statuses && card('statuses', 'Statuses', 'By the text alone, whatever the site marks.',
    shortTable(25, groupColumns('status', statuses), statuses, (status) => showThreads({ status: status.label })));
}

function causeMix(error) {
  const counts = Object.entries(error.causes).sort((a, b) => b[1] - a[1]);
  const part = ([label, count]) =>
    h('span', { title: `${label}: ${number(count)}`, style: `flex:${count};background:${colour(label)}` });
  const named = counts.slice(0, 2).map(([label, count]) => `${label} ${number(count)}`);
  const rest = counts.slice(2).reduce((total, [, count]) => total + count, 0);
  return [h('div.bar.mix', {}, counts.map(part)), muted([...named, ...(rest ? [`other ${number(rest)}`] : [])].join(' · '))];
}

function errorsCard() {
  const { errors } = figures;
  const columns = [
    { head: 'message', kind: 'thread', key: (error) => error.message.toLowerCase(), cell: (error) => action(null, 'List these threads', errorMessage(error.message)) },
    threadsColumn,
    ...rateColumns((error) => error),
    figures.causes && { head: 'causes behind it', kind: 'behind.lesser', cell: causeMix },
  ];
  const found = `The asker quotes an error in ${number(figures.threads_with_errors)} of ${counted(figures.threads, 'thread')}. `;
  return card('errors', 'Most frequent error messages',
    [found, errors.length > 0 ? 'Messages that differ only in numbers, paths or addresses count as one. Click one to list its threads.'
      : figures.threads_with_errors > 0 && 'No message is in more than one.'],
    errors.length > 0 && shortTable(10, columns, errors, ({ message }) => showThreads({ error: message })));
}

const fixPost = (thread) => thread.fix && `, fix in post ${thread.fix.post}`;
const inView = (view) => sorted(scope.filter(VIEWS[view].keeps), VIEWS[view].rank, 1);

function unmarkedCard() {
  const found = inView('unmarked');
  const describe = (thread) =>
    [link(thread), h('div.muted', {}, `${percent(thread.status.confidence)} sure`, fixPost(thread), ' ', unsure(thread.status))];
  return found.length > 0 && card('unmarked', 'Solved, but not marked so',
    `Resolved by the text, with no accepted answer: ${counted(found.length, 'thread')}.`,
    shortList(LISTED, found, describe, { view: 'unmarked' }));
}

function lookAlikesCard() {
  if (!figures.resolution) return null;
  const found = inView('alike');
  const describe = (thread) => {
    const solved = lookAlike(thread);
    return [link(thread), h('div.muted', {}, '→ ', link(solved), ` (likeness ${thread.alike.score.toFixed(2)}`, fixPost(solved), ')',
      about(solved.cause?.confident && solved.cause.label, solved.note))];
  };
  const unanswered = counted(scope.filter(VIEWS.unanswered.keeps).length, 'unanswered thread');
  return card('look-alikes', 'Unanswered, with a solved look-alike',
    `A solved thread is close in wording for ${number(found.length)} of ${unanswered}. Read it before passing it on.`,
    shortList(LISTED, found, describe, { view: 'alike' }));
}

const SECTIONS = {
  backlog: 'Backlog', causes: 'Causes', recurring: 'Problems', errors: 'Errors', timeline: 'Over time', 'time-to-fix': 'Time to the fix',
  'look-alikes': 'To follow up', threads: 'Threads',
};

function gpuChooser() {
  const sides = ['with', 'without'].filter((side) => whole.gpu?.[side]);
  const options = sides.map((side) => [side, `${SCOPES[side]} (${number(whole.gpu[side].threads)})`]);
  const redraw = () => {
    drawPage();
    byId('choose-gpu').focus();
  };
  return sides.length > 1 ? [chooser('gpu', 'GPU', [['', 'With or without a GPU'], ...options], redraw)] : [];
}

function drawPage() {
  settleScope();
  byId('facts').textContent = facts();
  byId('summary').replaceChildren(h('div', {}, readingNote(), backlogCard(), mainFigures(), caveats(), causesCard(), recurringCard(),
    errorsCard(), statusesCard(), timelineCard(), timeToFixCard(), h('div.columns', {}, unmarkedCard(), lookAlikesCard())));
  const links = Object.entries(SECTIONS).filter(([id]) => byId(id)).map(([id, name]) => action(() => byId(id).scrollIntoView(), '', name));
  byId('contents').replaceChildren(h('div', {}, links), ...gpuChooser());
  drawTable();
}

addEventListener('hashchange', () => {
  settings = new URLSearchParams(location.hash.slice(1));
  drawPage();
});
startTable();
drawPage();
