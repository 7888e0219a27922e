// The backlog of a tracker.

const QUEUES = {
  solved_open: ['Solved, but still open', 'By their text. Check, and close.'],
  came_back: ['Closed, but the fault came back', 'A later post reports it again.'],
  waiting_on_maintainer: ['Waiting on a maintainer', 'The longest wait first.'],
  waiting_on_asker: ['Waiting on the asker', 'The longest wait first.'],
  duplicates: ['Likely duplicates', 'The closest first.'],
};

/** Each queue's threads, in its order. */
const queues = Object.fromEntries(Object.entries(QUEUES).map(([queue, [name]]) => {
  const members = (whole.backlog?.[queue] ?? []).map((item) => Object.assign(threads[item.row], { backlog: item }));
  const ranks = new Map(members.map((thread, rank) => [thread, rank]));
  VIEWS[queue] = { name, keeps: (thread) => ranks.has(thread), rank: (thread) => ranks.get(thread) };
  return [queue, members];
}));

function backlogRemark(queue, thread) {
  const { since, days, fix_post: fix, after_closing: afterClosing, duplicate_of: original } = thread.backlog;
  const remarks = {
    solved_open: () => [fix && `fix in post ${fix}`, since && `last post ${periodName(since)}`, thread.status && unsure(thread.status)],
    came_back: () => [thread.closed && `closed ${periodName(thread.closed)}`, since && `reported again ${periodName(since)}`,
      afterClosing === false && 'no post since it was closed'],
    duplicates: () => [h('span', {}, '→ ', link(original), ` (likeness ${original.score.toFixed(2)})`)],
  };
  const parts = remarks[queue]?.() ?? [days === null ? 'the post has no date' : `${counted(days, 'day')}, since ${periodName(since)}`];
  return parts.filter(Boolean).flatMap((part) => [' · ', part]).slice(1);
}

function backlogCard() {
  if (!whole.backlog) return null;
  const count = (state) => number(scope.filter((thread) => thread.state === state).length);
  const list = ([queue, [name, advice]]) => {
    const members = queues[queue].filter(isInScope);
    const describe = (thread) => [link(thread), h('div.muted', {}, backlogRemark(queue, thread))];
    return h('div', { id: queue }, h('h3', {}, h('span.count', {}, number(members.length)), ' ', name),
      members.length > 0 && [h('p.muted', {}, advice), ...shortList(3, members, describe, { view: queue })]);
  };
  const day = whole.backlog.as_of;
  return card('backlog', 'Backlog',
    [`${count('open')} open and ${count('closed')} closed. `, day && `Waits count to ${periodName(day)}, the latest date in the input.`],
    h('div.queues', {}, Object.entries(QUEUES).map(list)));
}
