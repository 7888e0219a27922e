// The page that takes a pasted thread.

let labels = null;
let predictions = [];
// Counts what was asked for, so that a slow answer never replaces a newer one.
let turn = 0;

const describe = (task, name) => labels[task].find((label) => label.name === name) ?? {};
const section = (heading, ...children) => element("section", {}, element("h3", {}, heading), ...children);
const bullets = (items) => element("ul", {}, items.map((item) => element("li", {}, item)));

function verdict(heading, task, guess) {
  return guess && section(heading,
    element("p", { className: "summary", id: `${task}-summary` },
      describe(task, guess.label).summary || guess.label, " ",
      !guess.confident && element("span", { className: "badge doubt" }, "Unsure")),
    Object.entries(guess.scores).sort((a, b) => b[1] - a[1]).slice(0, 3).map(([name, share]) => score(name, share)));
}

function lookAlike({ id, url, cause, note, title, fix }) {
  const about = [cause && (describe("cause", cause).summary || cause), note].filter(Boolean).join(": ");
  return [link(title || url?.replace(/^https?:\/\//, "") || id, url), about !== "" && element("p", {}, about),
    fix && element("p", { className: "muted" }, fix.excerpt)];
}

const duplicate = (other) => [lookAlike(other)[0], element("span", { className: "muted" }, ` ${other.score.toFixed(2)}`)];

// It is never surer than the status below it, unless the site's own mark says so.
function headline({ status, accepted_post: accepted }) {
  const line = (text, kind, reason) => element("p", { id: "headline" }, element("span", { className: `badge ${kind}` }, text), reason);
  const isResolved = status?.label === "resolved";
  if (isResolved && status.confident) return line("Resolved", "good");
  if (accepted) return line("Resolved", "good", ` because the site marks post ${accepted} as the accepted answer`);
  if (isResolved) return line("Probably resolved", "doubt");
  return status && "resolved" in status.scores && line(status.confident ? "Not resolved" : "Probably not resolved", "doubt");
}

// A program's output has no status and no fix post to show.
const withoutStatus = ({ thread, evidence, log }) => ({ thread, evidence: log && evidence ? { ...evidence, status: [] } : evidence });

function showResult(prediction) {
  const { cause, status, fix, similar, warnings, error, known, log, no_error: hasNoError } = prediction;
  const things = hasNoError ? [] : known?.fix ?? (cause && describe("cause", cause.label).try) ?? [];
  $("result").hidden = false;
  showThread(withoutStatus(prediction), log ? null : fix?.post);
  $("verdicts").replaceChildren(element("div", { className: "card" },
    hasNoError && element("p", { className: "summary" }, "No error found in this output."),
    !log && headline(prediction),
    error && section("Error", element("pre", {}, error.message),
      error.file && element("p", { className: "muted" }, error.line ? `${error.file}, line ${error.line}` : error.file)),
    known && section("What it means", element("p", { id: "known" }, known.summary, " ", known.url && link("Docs", known.url))),
    !hasNoError && verdict("Cause", "cause", cause),
    !log && verdict("Status", "status", status),
    prediction.posts > 1 && prediction.waiting_on && section("Waits on", element("p", { id: "waiting" },
      prediction.waiting_on === "asker" ? "The asker" : "A maintainer", prediction.came_back && ", since the fault came back")),
    Object.entries(prediction.tasks).map(([name, { labels, confident }]) => section(name, element("p", { className: "summary task" },
      labels.join(", ") || "None", " ", !confident && element("span", { className: "badge doubt" }, "Unsure")))),
    !log && fix && section(["Fix: ", element("a", { href: `#post-${fix.post}` }, `post ${fix.post}`), ` (${percent(fix.confidence)})`],
      element("pre", {}, fix.excerpt)),
    things.length > 0 && section("First things to try", bullets(things)),
    prediction.duplicates.length > 0 && section("Possible duplicates", bullets(prediction.duplicates.map(duplicate))),
    similar.length > 0 && section("Similar solved threads", bullets(similar.map(lookAlike))),
    warnings.length > 0 && section("Warnings", bullets(warnings))));
}

// Evidence takes many runs of the model, so it is found only for the thread in view.
async function show(index) {
  const [mine, prediction] = [++turn, predictions[index]];
  showResult(prediction);
  if (prediction.evidence || prediction.no_error) return;
  const { body } = await call("v1/threads?explain=true", { method: "POST", body: JSON.stringify(prediction.thread) });
  prediction.evidence = body[0].evidence;
  if (mine === turn) showEvidence(withoutStatus(prediction));
}

// A link says nothing of the thread behind it, so a verdict on it would be made up.
async function requireText(body) {
  const start = typeof body === "string" ? body : await body.slice(0, 100_000).text();
  const words = start.split(/\s+/).filter(Boolean);
  if (words.length === 0) throw new Error("Paste a thread first.");
  if (!words.every((word) => /^[<("']?(https?:\/\/|www\.|([a-z\d-]+\.)+[a-z]{2,}\/)/i.test(word))) return;
  throw new Error("That is only a link, and this page fetches nothing. Run `threadcause fetch LINK --out thread.jsonl` "
    + "and open that file here, or copy the text of the thread's page and paste that.");
}

async function send(body, name) {
  if ($("send").disabled) return;
  turn++;
  $("send").disabled = $("which").hidden = $("result").hidden = true;
  say("");
  try {
    await requireText(body);
    labels ??= (await call("v1/labels")).body;
    const reply = await call(`v1/threads?thread=true&name=${encodeURIComponent(name)}`, { method: "POST", body });
    predictions = reply.body;
    say(["error", "warning"].map((kind) => reply.headers.get(`threadcause-${kind}`)).filter(Boolean).join("\n"));
    $("which").replaceChildren(...predictions.map(({ id, title, cause }, index) =>
      new Option(`${index + 1} of ${predictions.length}: ${title || id}${cause ? ` (${cause.label})` : ""}`)));
    $("which").hidden = predictions.length < 2;
    await show(0);
  } catch (error) {
    say(error.message);
  }
  $("send").disabled = false;
}

$("send").onclick = () => send($("text").value, "pasted");
$("text").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("send").click();
};
$("choose").onclick = () => $("file").click();
$("file").onchange = async () => {
  const [file] = $("file").files;
  if (file) await send(file, file.name);
  $("file").value = "";
};
$("which").onchange = () => show($("which").selectedIndex).catch((error) => say(error.message));
