// The page that walks through a review. It moves on only after the server has said that a decision is on disk.

let labels, review;
// The place in `review.threads`, which is one past the end once all is done.
let place = 0;
// The thread in view: its prediction, its stored decision and version, and the labels that it started with.
let current = null;
// With a label set, its labels stand in the place of the causes, and any further ones are in `others`.
let choice = {};
let busy = false;
let evidenceCall = null;
// This tab's decisions: the thread's key, what it had before, and the versions before and after.
let undoable = [];

const TASKS = ["cause", "status", "fix"];
const TASK_NAMES = { cause: "the cause", status: "the status", fix: "the fix post" };
// A thread that follows a saved one cannot have been read in fewer milliseconds.
const LEAST_LOOK = 700;
const route = (key) => `v1/review/${key}`;
const placeOf = (key) => review.threads.findIndex((thread) => thread.key === key);
const hasTask = (task) => (task === "fix" ? labels.fix : labels[task].length > 0);
const verdictOn = (task) => (labels.task ? current.prediction.tasks[labels.task.name] : current.prediction[task]);
const shareOf = (task, name) => new Map(Object.entries(verdictOn(task)?.scores ?? {})).get(name);
const noun = () => (labels.task ? "label" : "cause");
const namesIn = ({ cause, others = [] }) => [...new Set([cause, ...others])].filter((name) => name !== null).sort();
const asChoice = ([cause = null, ...others]) => ({ cause, others, status: null, fix: null });
const bodyOf = (chosen) => (labels.task ? { labels: namesIn(chosen) } : { cause: chosen.cause, status: chosen.status, fix: chosen.fix });
const statuses = () => labels.status.map((label) => label.name);
const fixes = () => [null, ...current.prediction.thread.posts.map((post) => post.number)];

// The causes that match the search, likeliest first, and then `null` for none.
function causes() {
  const words = $("search").value.toLowerCase().split(/[\s_]+/).filter(Boolean);
  const has = (text) => words.every((word) => text.toLowerCase().includes(word));
  const ranked = labels.cause.toSorted((a, b) => (shareOf("cause", b.name) ?? -1) - (shareOf("cause", a.name) ?? -1));
  const found = [...ranked.filter(({ name }) => has(name)), ...ranked.filter(({ name, summary }) => has(`${name} ${summary}`))];
  return [...new Set(found.map((label) => label.name)), ...(has("none") ? [null] : [])];
}

function option(task, value, ...children) {
  const title = task === "fix" ? "" : labels[task].find((label) => label.name === value)?.definition ?? "";
  const isCause = task === "cause";
  const checked = isCause && value !== null ? namesIn(choice).includes(value) : choice[task] === value && !choice.others?.length;
  const [role, onclick] = [isCause && $("several").checked ? "checkbox" : "radio", () => (isCause ? tick(value) : choose(task, value))];
  return element("button", { role, ariaChecked: String(checked), tabIndex: -1, title, onclick }, ...children);
}

// Scrolls the list alone, where `scrollIntoView` would move the page too.
function keepInView(item, list) {
  const lowest = item.offsetTop + item.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(item.offsetTop, Math.max(list.scrollTop, lowest));
}

function showChoices() {
  const share = (name) => shareOf("status", name);
  $("statuses").replaceChildren(...statuses().map((name) => option("status", name, name,
    share(name) !== undefined && element("span", { className: "muted" }, ` ${percent(share(name))}`))));
  $("fixes").replaceChildren(...fixes().map((number) => option("fix", number, String(number ?? "none"))));
  $("causes").replaceChildren(...causes().map((name, index) => option("cause", name,
    element("kbd", {}, index < 9 && !$("search").value && String(index + 1)),
    score(name ?? (labels.task ? "none of these" : "none: it cannot be told"), shareOf("cause", name)))));
  const chosen = $("causes").querySelector("[aria-checked=true]");
  if (chosen) keepInView(chosen, $("causes"));
  $("definition").textContent = labels.cause.find((label) => label.name === choice.cause)?.definition ?? "";
  $("no-match").hidden = causes().length > 0;
  $("definition").hidden = causes().length === 0;
  $("no-match").textContent = `No ${noun()} matches “${$("search").value}”. Change the search, or press Esc.`;
  const changed = JSON.stringify(bodyOf(choice)) !== JSON.stringify(bodyOf(current.start));
  $("causes").role = $("several").checked ? "group" : "radiogroup";
  $("save").replaceChildren(changed ? "Save " : "Accept ", element("kbd", {}, "Enter"));
  markFix(choice.fix);
}

function choose(task, value) {
  if (busy || !current || value === undefined || (task === "fix" && !labels.fix)) return;
  const wasUnresolved = choice.status === "unresolved";
  choice[task] = value;
  current.seenFrom = 0;
  if (task === "fix") current.lastFix = value;
  // An unresolved thread has no fix, whichever of the two was chosen last.
  if (task === "status" && value === "unresolved") choice.fix = null;
  if (task === "status" && value !== "unresolved" && wasUnresolved) choice.fix = current.lastFix;
  if (task === "fix" && value !== null && wasUnresolved) choice.status = statuses().includes("answered") ? "answered" : null;
  showChoices();
  if (task === "fix") $(`post-${value}`)?.scrollIntoView({ block: "nearest" });
}

// Where several can be chosen, a label is added or taken out.
function tick(name) {
  if (busy || !current || name === undefined) return;
  const names = namesIn(choice);
  const others = $("several").checked && name !== null ? names.filter((other) => other !== name) : [];
  const next = $("several").checked && names.includes(name) ? others.pop() ?? null : name;
  choice.others = others;
  choose("cause", next);
}

function step(task, values, by) {
  const at = values.indexOf(choice[task]);
  choose(task, values.at(at < 0 ? Math.min(by, 0) : (at + by) % values.length));
}

function showProgress() {
  const [done, all] = [review.threads.filter((thread) => thread.decided).length, review.threads.length];
  Object.assign($("progress"), { max: all, value: done });
  $("count").textContent = `${done} of ${all} reviewed`;
  $("undo").disabled = undoable.length === 0;
}

// The labels that a thread starts with, and a sentence that says whose they are.
function offer({ prediction, decision }) {
  const pick = (from) => Object.fromEntries(TASKS.map((task) => [task, from[task] ?? null]));
  if (decision) return [labels.task ? decision : pick(decision), "Showing your decision."];
  const given = prediction.thread.labels ?? {};
  if (labels.task) {
    const stated = new Map(Object.entries(given.tasks ?? {})).get(labels.task.name);
    if (stated) return [asChoice(stated), "Showing the labels that came with it."];
    return [asChoice(prediction.tasks[labels.task.name].labels), "Showing a guess from the definitions and the decisions so far."];
  }
  const guess = { cause: prediction.cause?.label, status: prediction.status?.label, fix: prediction.fix?.post };
  // A thread with a given fix is not unresolved, whatever the model says.
  if (given.fix) guess.status = Object.keys(prediction.status?.scores ?? {}).find((name) => name !== "unresolved");
  const start = pick({ cause: given.cause ?? guess.cause, status: given.status ?? guess.status, fix: given.fix });
  if (!given.status) start.fix ??= guess.fix ?? null;
  if (start.status === "unresolved") start.fix = null;
  const isGiven = (task) => given[task] || (task === "fix" && given.status);
  const guessed = TASKS.filter((task) => hasTask(task) && !isGiven(task));
  if (!TASKS.some(isGiven)) return [start, "Showing the model's guess."];
  if (guessed.length === 0) return [start, "Showing the labels that came with it."];
  const named = (tasks) => tasks.map((task) => TASK_NAMES[task]).join(" and ");
  return [start, `Showing ${named(TASKS.filter((task) => given[task]))} that came with it, and the model's guess at ${named(guessed)}.`];
}

async function go(to) {
  evidenceCall?.abort();
  const key = review.threads[to]?.key;
  const shown = key ? { key, ...(await call(route(key))).body } : null;
  [place, current] = [to, shown];
  $("done").hidden = shown !== null;
  $("work").hidden = shown === null;
  if (!shown) return;
  review.threads[to].decided = shown.decision !== null;
  if (labels.task && shown.decision) shown.decision = asChoice(shown.decision.tasks[labels.task.name]);
  const [start, source] = offer(shown);
  if (start.others?.length > 0) $("several").checked = true;
  Object.assign(shown, { start, lastFix: start.fix, beforeSearch: start.cause, seenFrom: 0 });
  choice = { ...start };
  $("search").value = "";
  $("state").textContent = `Thread ${to + 1} of ${review.threads.length}. ${source}`;
  showThread(shown.prediction, choice.fix);
  showChoices();
  scrollTo(0, 0);
  if (labels.task) return;
  // The evidence follows, since it takes longer. The thread can be judged without it.
  evidenceCall = new AbortController();
  call(`${route(key)}?explain=true`, { signal: evidenceCall.signal })
    .then(({ body }) => current === shown && showEvidence(body.prediction), () => {});
}

// The first thread without a decision after `from`, going round to those that were skipped.
function nextOpen(from) {
  const later = review.threads.findIndex((thread, at) => at > from && !thread.decided);
  const any = later < 0 ? review.threads.findIndex((thread) => !thread.decided) : later;
  return any < 0 ? review.threads.length : any;
}

// Another tab may have decided that thread, or reopened one, since this one got the list.
async function goToOpen(from) {
  await go(nextOpen(from));
  if (current && !current.decision) return;
  review = (await call("v1/review")).body;
  await go(nextOpen(from));
}

// Replaces only the decision of that `version`, and gives the new one. Where another stands, that one is shown.
async function store(key, version, decision) {
  const body = decision && JSON.stringify(bodyOf(decision));
  const request = { method: body ? "PUT" : "DELETE", headers: { "Content-Type": "application/json" }, body };
  $("saved").textContent = "";
  const reply = await call(`${route(key)}?version=${version}`, request).catch(async (error) => {
    if (error.status === 409) {
      undoable = undoable.filter((done) => done.key !== key);
      await go(placeOf(key));
    }
    throw new Error(`Not saved: ${error.message}`);
  });
  review.threads[placeOf(key)].decided = decision !== null;
  return reply.body.version;
}

const actions = {
  async save() {
    if (!current) return;
    if (performance.now() < current.seenFrom) throw new Error("Not saved: this is the next thread. Press Enter once you have read it.");
    if (causes().length === 0) throw new Error(`Not saved: no ${noun()} matches “${$("search").value}”. Choose one from the list.`);
    const { key, decision, version } = current;
    current.version = await store(key, version, choice);
    current.decision = { ...choice };
    undoable.push({ key, decision, before: version, after: current.version });
    $("saved").textContent = `Saved thread ${place + 1} to ${review.file}`;
    await goToOpen(place);
    if (current) current.seenFrom = performance.now() + LEAST_LOOK;
  },
  async undo() {
    if (undoable.length === 0) return;
    const { key, decision, before, after } = undoable.at(-1);
    const restored = await store(key, after, decision);
    undoable.pop();
    // If what was restored is this tab's own, it can be undone in its turn.
    for (const done of undoable) if (done.key === key && done.after === before) done.after = restored;
    $("saved").textContent = `Undid the decision on thread ${placeOf(key) + 1}`;
    await go(placeOf(key));
  },
  back: () => place > 0 && go(place - 1),
  skip: () => go(place + 1 < review.threads.length ? place + 1 : nextOpen(-1)),
  next: () => goToOpen(place),
  async open() {
    labels = (await call("v1/labels")).body;
    review = (await call("v1/review")).body;
    if (labels.task) {
      const cause = labels.task.labels.map((label) => ({ ...label, summary: label.definition }));
      labels = { ...labels, cause, status: [], fix: false };
      $("cause-name").textContent = $("causes").ariaLabel = labels.task.name;
      $("search").placeholder = $("search").ariaLabel = "Type to find a label";
      $("several-switch").hidden = false;
      $("steps-hint").hidden = true;
    }
    for (const task of TASKS) $(`${task}-task`).hidden = !hasTask(task);
    $("command").textContent = review.train;
    await go(nextOpen(-1));
  },
};

// One action at a time: a key pressed meanwhile was meant for a thread that has not been seen yet.
async function act(name) {
  if (busy) return;
  document.body.ariaBusy = busy = true;
  say("");
  try {
    await actions[review ? name : "open"]();
  } catch (error) {
    say(error.message);
    scrollTo(0, 0);
  }
  if (review) showProgress();
  document.body.ariaBusy = busy = false;
}

function searchKey(key) {
  if (key === "ArrowDown" || key === "ArrowUp") return () => step("cause", causes(), key === "ArrowDown" ? 1 : -1);
  if (key !== "Enter" && key !== "Escape") return null;
  return () => {
    if (key === "Enter" && causes().length === 0) return;
    $("search").value = "";
    $("search").blur();
    if (key === "Escape") choice.cause = current.beforeSearch;
    showChoices();
  };
}

function pageKey({ key, shiftKey, repeat, target }) {
  const action = { enter: "save", u: "undo", arrowleft: "back", arrowright: "skip", n: "next" }[key.toLowerCase()];
  if (key === "Escape" && current && $("search").value) return searchKey(key);
  if (action === "save" && target.matches("a, button")) return null;
  if (action) return () => (repeat && (action === "save" || action === "undo")) || act(action);
  if (!current) return null;
  if (/^[1-9]$/.test(key)) return () => tick(causes()[key - 1]);
  const by = shiftKey ? -1 : 1;
  const find = () => $("search").focus();
  if (labels.task) return { m: () => $("several").click(), c: find, "/": find }[key.toLowerCase()];
  return { s: () => step("status", statuses(), by), f: () => step("fix", fixes(), by), c: find, "/": find }[key.toLowerCase()];
}

document.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || $("key-dialog").open) return;
  const handle = event.target === $("search") ? searchKey(event.key) : pageKey(event);
  if (!handle) return;
  event.preventDefault();
  handle();
};
$("search").onfocus = () => {
  if ($("search").value) return;
  current.beforeSearch = choice.cause;
  // What is found is added to the others.
  if ($("several").checked) choice.others = namesIn(choice);
};
$("several").onchange = () => {
  if (!$("several").checked) choice.others = [];
  showChoices();
};
$("search").oninput = () => {
  // What matched only the first letters was not chosen.
  const [first = current.beforeSearch] = $("search").value.trim() ? causes() : [];
  choose("cause", first);
  showChoices();
};
// A clicked button keeps no focus, or it would take the next Enter for itself.
document.onclick = (event) => {
  if (event.detail > 0) event.target.closest("button, #several")?.blur();
};
for (const name of ["save", "undo", "back", "skip"]) $(name).onclick = () => act(name);
act("open");
