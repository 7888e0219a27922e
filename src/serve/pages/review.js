// The page that walks through a review. It moves on only after the server has said that a decision is on disk.

let labels, review;
// The place in `review.threads`, which is one past the end once all is done.
let place = 0;
// The thread in view: its prediction, its stored decision, and the labels that it started with.
let current = null;
let choice = {};
let busy = false;
let evidenceCall = null;
const undoable = [];

const TASKS = ["cause", "status", "fix"];
const route = (at) => `v1/review/${review.threads[at].key}`;
const shareOf = (task, name) => new Map(Object.entries(current.prediction[task]?.scores ?? {})).get(name);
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
  const checked = String(choice[task] === value);
  return element("button", { role: "radio", ariaChecked: checked, tabIndex: -1, title, onclick: () => choose(task, value) },
    ...children);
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
    score(name ?? "none: it cannot be told", shareOf("cause", name)))));
  const chosen = $("causes").querySelector("[aria-checked=true]");
  if (chosen) keepInView(chosen, $("causes"));
  $("definition").textContent = labels.cause.find((label) => label.name === choice.cause)?.definition ?? "";
  const changed = TASKS.some((task) => choice[task] !== current.start[task]);
  $("save").replaceChildren(changed ? "Save " : "Accept ", element("kbd", {}, "Enter"));
  markFix(choice.fix);
}

function choose(task, value) {
  if (busy || !current || value === undefined || (task === "fix" && !labels.fix)) return;
  const wasUnresolved = choice.status === "unresolved";
  choice[task] = value;
  // An unresolved thread has no fix, whichever of the two was chosen last.
  if (task === "status" && value === "unresolved") choice.fix = null;
  if (task === "status" && value !== "unresolved" && wasUnresolved) choice.fix = current.start.fix;
  if (task === "fix" && value !== null && wasUnresolved) choice.status = statuses().includes("answered") ? "answered" : null;
  showChoices();
  if (task === "fix") $(`post-${value}`)?.scrollIntoView({ block: "nearest" });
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

async function go(to) {
  evidenceCall?.abort();
  const shown = to < review.threads.length ? (await call(route(to))).body : null;
  [place, current] = [to, shown];
  $("done").hidden = shown !== null;
  $("work").hidden = shown === null;
  if (!shown) return;
  const { prediction, decision } = shown;
  const given = decision ?? prediction.thread.labels;
  const guess = { cause: prediction.cause?.label, status: prediction.status?.label, fix: prediction.fix?.post };
  const start = (task) => (decision || (task === "fix" && given?.status) ? given[task] : given?.[task] ?? guess[task]);
  shown.start = Object.fromEntries(TASKS.map((task) => [task, start(task) ?? null]));
  if (shown.start.status === "unresolved") shown.start.fix = null;
  choice = { ...shown.start };
  $("search").value = "";
  const source = decision ? "Showing your decision." : given ? "Showing the labels that came with it." : "Showing the model's guess.";
  $("state").textContent = `Thread ${to + 1} of ${review.threads.length}. ${source}`;
  showThread(prediction, choice.fix);
  showChoices();
  scrollTo(0, 0);
  // The evidence follows, since it takes longer. The thread can be judged without it.
  evidenceCall = new AbortController();
  call(`${route(to)}?explain=true`, { signal: evidenceCall.signal })
    .then(({ body }) => current === shown && showThread(body.prediction, choice.fix), () => {});
}

// The first thread without a decision after `from`, going round to those that were skipped.
function nextOpen(from) {
  const later = review.threads.findIndex((thread, at) => at > from && !thread.decided);
  const any = later < 0 ? review.threads.findIndex((thread) => !thread.decided) : later;
  return any < 0 ? review.threads.length : any;
}

async function store(at, decision) {
  const body = decision && JSON.stringify({ cause: decision.cause, status: decision.status, fix: decision.fix });
  $("saved").textContent = "";
  await call(route(at), { method: body ? "PUT" : "DELETE", headers: { "Content-Type": "application/json" }, body })
    .catch((error) => { throw new Error(`Not saved: ${error.message}`); });
  review.threads[at].decided = decision !== null;
}

const actions = {
  async save() {
    if (!current) return;
    await store(place, choice);
    undoable.push({ at: place, decision: current.decision });
    $("saved").textContent = `Saved thread ${place + 1} to ${review.file}`;
    await go(nextOpen(place));
  },
  async undo() {
    if (undoable.length === 0) return;
    const { at, decision } = undoable.at(-1);
    await store(at, decision);
    undoable.pop();
    $("saved").textContent = `Undid the decision on thread ${at + 1}`;
    await go(at);
  },
  back: () => place > 0 && go(place - 1),
  skip: () => go(place + 1 < review.threads.length ? place + 1 : nextOpen(-1)),
  next: () => go(nextOpen(place)),
  async open() {
    labels = (await call("v1/labels")).body;
    review = (await call("v1/review")).body;
    $("cause-task").hidden = labels.cause.length === 0;
    $("status-task").hidden = labels.status.length === 0;
    $("fix-task").hidden = !labels.fix;
    $("command").textContent = `threadcause train --data ${review.file} --out my-model`;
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
    $("search").value = "";
    $("search").blur();
    if (key === "Escape") choice.cause = current.beforeSearch;
    showChoices();
  };
}

function pageKey({ key, shiftKey, repeat, target }) {
  const action = { enter: "save", u: "undo", arrowleft: "back", arrowright: "skip", n: "next" }[key.toLowerCase()];
  if (action === "save" && target.matches("a, button")) return null;
  if (action) return () => (repeat && (action === "save" || action === "undo")) || act(action);
  if (!current) return null;
  if (/^[1-9]$/.test(key)) return () => choose("cause", causes()[key - 1]);
  const by = shiftKey ? -1 : 1;
  const find = () => $("search").focus();
  return { s: () => step("status", statuses(), by), f: () => step("fix", fixes(), by), c: find, "/": find }[key.toLowerCase()];
}

document.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || $("key-dialog").open) return;
  const handle = event.target === $("search") ? searchKey(event.key) : pageKey(event);
  if (!handle) return;
  event.preventDefault();
  handle();
};
$("search").onfocus = () => (current.beforeSearch = choice.cause);
$("search").oninput = () => {
  choose("cause", $("search").value ? causes()[0] : current.beforeSearch);
  showChoices();
};
// A clicked button keeps no focus, or it would take the next Enter for itself.
document.onclick = (event) => event.detail > 0 && event.target.closest("button")?.blur();
for (const name of ["save", "undo", "back", "skip"]) $(name).onclick = () => act(name);
act("open");
