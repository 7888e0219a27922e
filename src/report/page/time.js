// The charts that need dates.

const MONTHS = ['Jan', 'Feb', 'Mar', 'Apr', 'May', 'Jun', 'Jul', 'Aug', 'Sep', 'Oct', 'Nov', 'Dec'];
const STACKED = (whole.causes ?? []).slice(0, COLOURS).map((cause) => cause.label);

function periodName(start, unit) {
  const [year, month, day] = start.split('-').map(Number);
  const names = { year: `${year}`, quarter: `Q${(month + 2) / 3} ${year}`, month: `${MONTHS[month - 1]} ${year}` };
  return names[unit] ?? `${day} ${MONTHS[month - 1]} ${year}`;
}

/** The setting is the period's unit and its first day, and the next period's if there is one. */
CHIPS.period = (period) => {
  const [unit, start = '', end = '9999'] = period.split(' ');
  return { name: periodTitle(start, unit), keeps: ({ asked }) => asked !== null && asked >= start && asked < end };
};
const periodTitle = (start, unit) => `${unit === 'week' ? 'Week of ' : ''}${periodName(start, unit)}`;

/** A whole, round step that reaches `most` in four steps or fewer. */
function axisStep(most) {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(most / 4)));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => 4 * step >= most);
}

/** One column a period. With `only`, that cause alone; with `asShare`, each column's threads count as 100%. */
function timelinePlot({ asShare, only }) {
  const { periods, unit } = figures.timeline;
  const series = only === null ? [...STACKED, null] : [only];
  const stacks = periods.map((period) => {
    const counts = new Map(Object.entries(period.causes));
    const rest = STACKED.reduce((left, label) => left - (counts.get(label) ?? 0), period.threads);
    return series.map((label) => {
      const count = label === null ? rest : counts.get(label) ?? 0;
      return { label, count, size: asShare ? (100 * count) / period.threads : count };
    }).filter((part) => part.count > 0);
  });
  const tops = asShare && only !== null ? periods.map((period) => 100 * (period.share_intervals[only]?.[1] ?? 0))
    : stacks.map((stack) => stack.reduce((sum, part) => sum + part.size, 0));
  const most = Math.max(1, ...tops.map(Math.round));
  const step = most === 100 ? 25 : axisStep(most);
  const steps = Math.ceil(most / step);
  const lines = Array.from({ length: steps + 1 }, (_, line) =>
    h('div.rule', { style: `bottom:${extent(line / steps)}` }, h('span', {}, number(line * step), asShare && '%')));
  const height = (share) => extent((100 * share) / steps / step);
  const whisker = ([low, high]) => h('span.whisker', { style: `bottom:${height(low)};height:${height(high - low)}` });
  const every = Math.ceil(periods.length / 8);
  const column = (period, place) => {
    const span = [unit, period.start, periods[place + 1]?.start].filter(Boolean).join(' ');
    const detail = ({ label, count }) =>
      (label === null ? `other: ${number(count)}` : `${label}: ${number(count)} (${interval(period.share_intervals[label])})`);
    const details = causes.length ? stacks[place].map(detail) : [];
    const title = [`${periodTitle(period.start, unit)}: ${counted(period.threads, 'thread')}`, ...details.reverse()].join('\n');
    const fill = (label) => (causes.length ? colour(label) : 'var(--series-0)');
    return h('button.column', { title, onclick: () => showThreads({ cause: only, period: span }) },
      stacks[place].map((part) => h('span', { style: `height:${extent(part.size / steps / step)};background:${fill(part.label)}` })),
      asShare && only !== null && period.share_intervals[only] && whisker(period.share_intervals[only]),
      place % every === 0 && h(place % (2 * every) ? 'span.tick.minor' : 'span.tick', {}, periodName(period.start, unit)));
  };
  return h('div.plot', {}, lines, periods.map(column));
}

function timelineCard() {
  if (!figures.timeline) return null;
  const { unit, threads: dated } = figures.timeline;
  const plot = h('div', {});
  const draw = () => {
    plot.replaceChildren(timelinePlot({ asShare: scale.value === 'share', only: cause.value || null }));
    legend.hidden = cause.value !== '';
  };
  const cause = chooser('drawn', 'Cause to draw', [['', 'All causes'], ...causes.map(({ label }) => [label, label])], draw);
  const scale = chooser('scale', 'Scale', [['', 'Threads'], ['share', 'Share']], draw);
  const legend = h('div.legend', {}, STACKED.map((label) => h('span', {}, dot(label), label)),
    causes.length > COLOURS && h('span', {}, dot(null), 'other'));
  draw();
  const undated = figures.threads - dated;
  return card('timeline', causes.length ? 'Causes over time' : 'Threads over time',
    [`By the ${unit} in which they were asked. `, undated > 0 && `Left out: ${counted(undated, 'thread')} without a date.`],
    causes.length > 0 && h('div.corner', {}, cause, scale), plot, legend);
}

const BIN_ENDS = { 1: 'an hour', 6: '6 hours', 24: 'a day', 72: '3 days', 168: 'a week', 720: '30 days', 8760: 'a year' };

/** A wait is two numbers of hours. */
function waitName(wait) {
  const [from, to] = wait.split(' ').map(Number);
  return to === Infinity ? `over ${BIN_ENDS[from]}` : `${from ? `${BIN_ENDS[from]} to` : 'under'} ${BIN_ENDS[to]}`;
}

CHIPS.wait = (wait) => {
  const [from, to] = wait.split(' ').map(Number);
  return { name: `Fixed in ${waitName(wait)}`, keeps: ({ hours }) => hours !== null && hours >= from && hours < to };
};

function timeToFixCard() {
  if (!figures.time_to_fix) return null;
  const { bins, threads: timed, quartile_hours: quartiles, median_hours: median } = figures.time_to_fix;
  const most = Math.max(...bins.map((bin) => bin.threads));
  let total = 0;
  const rows = bins.map((bin, place) => {
    const wait = `${bin.from_hours} ${bins[place + 1]?.from_hours ?? Infinity}`;
    total += bin.threads;
    return { ...bin, name: waitName(wait), total, wait };
  });
  const columns = [
    { head: 'wait', kind: 'label', cell: (bin) => action(null, 'List these threads', bin.name) },
    { head: '', kind: 'drawing', cell: (bin) => h('div.bar', {}, h('span', { style: `width:${extent(bin.threads / most)}` })) },
    { head: 'threads', kind: 'number', cell: (bin) => number(bin.threads) },
    { head: 'so far', kind: 'number', cell: (bin) => withInterval(bin.total / timed, bin.so_far_interval) },
  ];
  return card('time-to-fix', 'Time to the fix',
    `From the question to the post with the fix, in ${counted(timed, 'resolved thread')} whose posts have dates. `
      + `Median: ${duration(median)}. Quartiles: ${quartiles.map(duration).join(' and ')}.`,
    table(columns, rows, ({ wait }) => showThreads({ wait })));
}
