// Recurring problems, beneath each cause.

const TRENDS = { rising: '↑ rising', falling: '↓ falling', unclear: 'no clear trend' };
const problemNames = new Map((whole.causes ?? []).flatMap((cause) => cause.problems).map(({ key, name }) => [String(key), name]));

CHIPS.problem = (key) => ({ name: problemNames.get(key) ?? 'No such problem', keeps: (thread) => String(thread.problem) === key });

function trendCell({ threads: all, trend }) {
  if (!trend) return null;
  const months = [...new Set([trend.first, trend.last].map((day) => day.slice(0, 7)))];
  return h('div', { title: `${number(trend.recent)} of ${number(all)} since ${periodName(trend.since)}` },
    (trend.direction === 'unclear' ? muted : String)(TRENDS[trend.direction]), h('div.muted', {}, months.join(' to ')));
}

function problemCell({ name, fix }) {
  // A click on the row lists its threads, and one on the fix must not.
  return [action(null, 'List these threads', name), fix && h('details', { onclick: (event) => event.stopPropagation() },
    h('summary', {}, fix.resolved ? 'Best fix' : 'Best answer, not confirmed'),
    h('pre', {}, fix.excerpt), h('div.muted', {}, `Post ${fix.post} of `, link(fix)))];
}

function recurringCard() {
  const listed = causes.filter((cause) => cause.problems.length > 0);
  const inProblems = (cause) => cause.problems.reduce((total, problem) => total + problem.threads, 0);
  const columns = [
    { head: 'problem', kind: 'thread', key: (problem) => problem.name.toLowerCase(), cell: problemCell },
    threadsColumn,
    ...rateColumns((problem) => problem.resolution).slice(1),
    listed.some((cause) => cause.problems.some((problem) => problem.trend)) && {
      head: 'trend', kind: 'number', key: ({ trend, threads: all }) => trend && trend.recent / all, cell: trendCell,
    },
  ];
  const largest = Math.max(...listed.map((cause) => cause.problems[0].threads));
  const beneath = (cause) => h('details', { style: 'margin-top:.6rem', open: cause.problems[0].threads >= largest / 2 },
    h('summary', {}, dot(cause.label), h('strong', {}, cause.label), ` ${counted(cause.problems.length, 'problem')}, `,
      `in ${number(inProblems(cause))} of ${counted(cause.threads, 'thread')}`),
    shortTable(5, columns, cause.problems, ({ key }) => showThreads({ problem: String(key) })));
  return listed.length > 0 && card('recurring', 'Recurring problems',
    'Threads of one cause that are about the same problem, each group named by a typical title. Click one to list its threads. '
      + 'A trend compares the latest third of all threads with the time before.',
    listed.map(beneath));
}
