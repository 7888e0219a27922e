"use strict";
// What both pages use. A thread's text enters the page only as text nodes.

const $ = (id) => document.getElementById(id);
const percent = (share) => `${Math.min(99, Math.round(100 * share))}%`;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter(Boolean));
  return made;
}

function link(text, url) {
  return /^https?:\/\//i.test(url ?? "") ? element("a", { href: url, target: "_blank", rel: "noreferrer" }, text) : text;
}

function say(text) {
  $("message").textContent = text;
  $("message").hidden = !text;
}

let keyAsked = null;
const storedKey = () => sessionStorage.getItem("api-key");

function askForKey() {
  if (storedKey()) $("key-hint").textContent = "That key was refused.";
  return (keyAsked ??= new Promise((resolve, reject) => {
    const dialog = $("key-dialog");
    $("key-send").onclick = () => dialog.close("send");
    $("key").onkeydown = (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      event.stopPropagation();
      dialog.close("send");
    };
    dialog.onclose = () => {
      keyAsked = null;
      if (dialog.returnValue !== "send") return reject(new Error("This server needs its API key."));
      sessionStorage.setItem("api-key", $("key").value.replace(/[^!-~]/g, ""));
      resolve();
    };
    dialog.returnValue = $("key").value = "";
    dialog.showModal();
  }));
}

async function call(path, options = {}) {
  const headers = { ...options.headers, ...(storedKey() && { Authorization: `Bearer ${storedKey()}` }) };
  const reply = await fetch(path, { ...options, headers }).catch(() => {
    throw new Error("The server does not answer. Start it again, then retry.");
  });
  if (reply.status === 401) return askForKey().then(() => call(path, options));
  const body = await reply.json().catch(() => null);
  if (!reply.ok || body === null) {
    throw Object.assign(new Error(body?.error ?? `The server answered ${reply.status}.`), { status: reply.status });
  }
  return { body, headers: reply.headers };
}

function score(name, share) {
  const known = share !== undefined;
  return element("span", { className: "score" },
    element("span", { className: "name" }, name),
    known && element("span", { className: "meter", style: `--share: ${100 * share}%` }),
    known && element("span", { className: "number muted" }, percent(share)));
}

// The text of post `number` (0 is the title), with its lines of evidence marked. Marks may overlap.
function marked(text, number, evidence) {
  const spans = ["cause", "status"].flatMap((task) => (evidence?.[task] ?? [])
    .filter((line) => line.post === number && line.text && text.includes(line.text))
    .map((line) => ({ task, start: text.indexOf(line.text), end: text.indexOf(line.text) + line.text.length })));
  const cuts = [...new Set([0, text.length, ...spans.flatMap((span) => [span.start, span.end])])].sort((a, b) => a - b);
  return cuts.slice(1).map((end, index) => {
    const tasks = [...new Set(spans.filter((span) => span.start < end && end <= span.end).map((span) => span.task))];
    const part = text.slice(cuts[index], end);
    const title = `Evidence for the ${tasks.join(" and the ")}`;
    return tasks.length ? element("mark", { className: tasks.join(" "), title }, part) : part;
  });
}

function showThread({ thread, evidence }, fix) {
  const swatch = (task) => [" ", element("span", { className: "swatch unseen" }, task)];
  const post = ({ number, author, text }) => element("article", { className: "card post", id: `post-${number}` },
    element("header", { className: "muted" },
      element("strong", {}, `Post ${number}`), element("span", { className: "author" }, author),
      element("span", { className: "badge good fix-badge" }, "Fix"),
      number === thread.accepted_post && element("span", { className: "badge" }, "Accepted on the site"),
      element("button", { className: "badge to-evidence unseen" }, "Go to evidence")),
    element("pre", {}, text));
  $("thread").replaceChildren(
    element("h2", {}, thread.title || "Untitled thread"),
    element("p", { className: "muted" },
      link(thread.site ? `${thread.site} ${thread.id}` : thread.id, thread.url),
      ` · ${thread.posts.length} ${thread.posts.length === 1 ? "post" : "posts"}`,
      element("span", { id: "legend", className: "unseen" }, " · Evidence for", ["cause", "status"].flatMap(swatch))),
    ...thread.posts.map(post));
  markFix(fix);
  if (evidence) showEvidence({ thread, evidence });
}

// The evidence comes while the thread is being read, so nothing may move: what it adds has had its room from the start.
function showEvidence({ thread, evidence }) {
  if (thread.title) $("thread").querySelector("h2").replaceChildren(...marked(thread.title, 0, evidence));
  $("legend").classList.toggle("unseen", evidence.cause.length + evidence.status.length === 0);
  for (const swatch of $("legend").children) {
    if (evidence[swatch.textContent].length > 0) swatch.classList.replace("unseen", swatch.textContent);
  }
  $("thread").querySelectorAll(".post").forEach((post, index) => {
    const [text, button] = [post.querySelector("pre"), post.querySelector(".to-evidence")];
    const parts = marked(thread.posts[index].text, thread.posts[index].number, evidence);
    const marks = parts.filter((part) => part instanceof Element);
    if (marks.length === 0) return;
    const { scrollTop } = text;
    text.replaceChildren(...parts);
    text.scrollTop = scrollTop;
    // A long post scrolls within its card, where its evidence can be out of sight.
    button.classList.toggle("unseen", text.scrollHeight <= text.clientHeight);
    let clicks = 0;
    button.onclick = () => marks[clicks++ % marks.length].scrollIntoView({ block: "nearest" });
  });
}

function markFix(number) {
  for (const post of document.querySelectorAll(".post")) post.classList.toggle("fix", post.id === `post-${number}`);
}
