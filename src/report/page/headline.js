// The top of the page: the main figures, and what to know before quoting them.

function facts() {
  const { timeline, sites } = figures;
  const names = Object.keys(sites);
  return [
    counted(figures.posts, 'post'),
    names.length > 2 ? counted(names.length, 'site') : names.join(' and '),
    timeline ? [...new Set([timeline.first, timeline.last])].map((day) => periodName(day)).join(' to ') : 'no dates',
  ].filter(Boolean).join(' · ');
}

/** Says what the rate counts, which is more than the status of the same name. */
function resolvedRemark({ resolved, rate_interval: bounds, rate_uncorrected: uncorrected }) {
  const byText = figures.statuses?.find((status) => status.label === 'resolved')?.threads ?? 0;
  const how = byText === resolved ? ', by their text'
    : byText === 0 ? ', by an accepted answer'
      : `: ${number(byText)} by their text and ${number(resolved - byText)} more by an accepted answer`;
  const count = `${number(resolved)} of ${counted(figures.threads, 'thread')}${resolved ? how : ''}`;
  return `95% interval ${interval(bounds)}. ${uncorrected === null ? count : `Corrected from ${percent(uncorrected)}, which is ${count}`}`;
}

function mainFigures() {
  const { resolution, time_to_fix: time, unsure_cause: unsureCause } = figures;
  const { gpu } = whole;
  const figure = (name, value, remark) => h('div.card', {}, name, h('strong', {}, value), muted(remark));
  const withGpu = gpu && `${percent(gpu.share)} involve a GPU (${interval(gpu.share_interval)})`;
  return h('div.figures', {},
    figure(SCOPES[scopeName()], number(figures.threads), scopeName() ? `of ${counted(whole.threads, 'thread')} in all` : withGpu),
    resolution && figure('Resolved', percent(resolution.rate), resolvedRemark(resolution)),
    time && figure('Median time to the fix', duration(time.median_hours), `in ${counted(time.threads, 'resolved thread')}`),
    unsureCause && figure('Unsure of the cause', percent(unsureCause.share),
      `95% interval ${interval(unsureCause.share_interval)}. ${counted(unsureCause.threads, 'thread')}, counted under the best guess`));
}

function calibrationNote() {
  if (!whole.calibration) return null;
  const { threads: labelled, set_aside: setAside, tasks } = whole.calibration;
  const names = { cause: 'cause', status: 'status', gpu: 'GPU' };
  const corrected = new Intl.ListFormat('en').format(Object.keys(names).filter((task) => tasks[task]).map((task) => names[task]));
  return h('p.notice', { id: 'calibration' },
    `Shares and rates are corrected for the model's errors in ${corrected}, from ${counted(labelled, 'labelled thread')}. `,
    setAside > 0 && `Of those, ${number(setAside)} are no random draw, and do not speak for other threads. `,
    'Counts, and the figures over time and by error message, are the model\'s own.');
}

function readingNote() {
  const { errors, warnings } = whole.reading;
  if (errors.count + warnings.count === 0) return null;
  const list = ({ count, messages: shown }, kind) => [...shown.map((message) => h('li', {}, `${kind}: ${message}`)),
    count > shown.length && h('li', {}, `and ${counted(count - shown.length, `more ${kind}`)}`)];
  const counts = [errors.count && counted(errors.count, 'error'), warnings.count && counted(warnings.count, 'warning')];
  return h(errors.count ? 'details.notice.failed' : 'details.notice', { id: 'reading', open: errors.count + warnings.count <= 3 },
    h('summary', {}, `Reading the input gave ${counts.filter(Boolean).join(' and ')}. `,
      errors.count > 0 && 'What could not be read is missing from the figures.'),
    h('ul', {}, list(errors, 'error'), list(warnings, 'warning')));
}

const caveats = () => [calibrationNote(), ...whole.notes.map((note) => h('p.notice', {}, note))];
