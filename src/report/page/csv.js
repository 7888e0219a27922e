// Saves threads as CSV.

const guessColumns = (task) => ({
  [task]: (thread) => thread[task]?.label,
  [`${task}_confidence`]: (thread) => thread[task]?.confidence,
  [`${task}_confident`]: (thread) => thread[task]?.confident,
});
const TASKS = [...new Set(threads.flatMap((thread) => Object.keys(thread.tasks ?? {})))];
const lookAlike = (thread) => thread.alike && threads[thread.alike.place];

const CSV_COLUMNS = {
  id: (thread) => thread.id,
  site: (thread) => thread.site,
  title: (thread) => thread.title,
  url: (thread) => thread.url,
  date: (thread) => thread.asked,
  posts: (thread) => thread.posts,
  resolved: (thread) => (figures.resolution ? thread.resolved : null),
  accepted_post: (thread) => thread.accepted,
  ...guessColumns('cause'),
  ...guessColumns('status'),
  fix_post: (thread) => thread.fix?.post,
  fix_excerpt: (thread) => thread.fix?.excerpt,
  hours_to_fix: (thread) => thread.hours,
  errors: (thread) => thread.errors.map((place) => messages[place]).join('\n'),
  look_alike: (thread) => lookAlike(thread)?.url ?? lookAlike(thread)?.id,
  look_alike_score: (thread) => thread.alike?.score,
  gpu: (thread) => thread.gpu,
  state: (thread) => thread.state,
  closed: (thread) => thread.closed,
  waiting_on: (thread) => thread.waiting,
  days_waiting: (thread) => ORDERS.waiting(thread),
  backlog: (thread) => Object.keys(QUEUES).filter((queue) => VIEWS[queue].keeps(thread)).join(', '),
  duplicate_of: ({ backlog }) => backlog?.duplicate_of?.url ?? backlog?.duplicate_of?.id,
  tags: (thread) => thread.tags?.join(', '),
  ...Object.fromEntries(TASKS.map((task) => [`task_${task}`, (thread) => thread.tasks?.[task]?.join(', ')])),
};

/** A spreadsheet would run a cell that starts like a formula. */
function csvCell(value) {
  const text = String(value ?? '');
  const inert = /^\s*[=+\-@]/.test(text) ? `'${text}` : text;
  return /[",;\t\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

function saveCsv(chosen) {
  const values = Object.values(CSV_COLUMNS);
  const rows = [Object.keys(CSV_COLUMNS), ...chosen.map((thread) => values.map((value) => value(thread)))];
  // Without the byte-order mark, Excel takes the file for the system's old encoding.
  const text = `\ufeff${rows.map((row) => `${row.map(csvCell).join(',')}\r\n`).join('')}`;
  const href = URL.createObjectURL(new Blob([text], { type: 'text/csv;charset=utf-8' }));
  h('a', { href, download: 'threads.csv' }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
