// Routing, polling and events.

import { FORMS, cancel, dismiss, follow, openDialog, start } from "./actions.js";
import { Refusal, call, hasToken, runPath, setToken, taskPath } from "./api.js";
import { h, patch } from "./dom.js";
import { isLive, note, paragraph } from "./parts.js";
import { runView } from "./run.js";
import { taskList, taskView } from "./task.js";

const PAGE_RUNS = 25;
const BUSY_POLL_MILLIS = 1000;
const IDLE_POLL_MILLIS = 3000;

const [main, nav, link] = ["main", "tasks", "link"].map((id) => document.getElementById(id));

/** The task on show, and its runs so far. */
let shown = { task: null, runs: [], hasOlder: false, signature: null };
let refreshes = 0;
let timer;

async function refresh() {
  const turn = ++refreshes;
  clearTimeout(timer);
  const screen = await load().catch(failure);
  // A slow reply must not replace a later one.
  if (turn !== refreshes) return;
  patch(link, screen.isOffline ? h("span.offline", null, "No answer from the server; trying again") : h("span.online", null, "Live"));
  if (screen.view) {
    document.title = `${screen.title} · Strandline`;
    shown = screen.shown ?? shown;
    patch(main, h("div.view", { "data-key": location.hash }, screen.view));
  }
  if (screen.tasks) patch(nav, taskList(screen.tasks, screen.current));
  if (!document.hidden && !screen.needsToken) timer = setTimeout(refresh, screen.isBusy ? BUSY_POLL_MILLIS : IDLE_POLL_MILLIS);
}

async function load() {
  const [, kind, name] = location.hash.split("/").map(decodeName);
  const [tasks] = await Promise.all([call("tasks"), follow()]);
  const screen = await (kind === "runs" ? loadRun(name) : loadTask(tasks, name)).catch(failure);
  return { tasks, isBusy: tasks.some((task) => task.active_run), ...screen };
}

async function loadRun(id) {
  const run = await call(runPath(id));
  return { title: `${run.task} run`, current: run.task, view: runView(run), isBusy: isLive(run) };
}

async function loadTask(tasks, name = tasks[0]?.task) {
  const task = tasks.find((task) => task.task === name) ?? (await call(taskPath(name)));
  // History is the costly read, so it is repeated only when a run begins or ends, and twice a minute.
  const signature = [name, task.active_run?.run_id, task.last_run?.run_id, Math.floor(Date.now() / 30_000)].join();
  const next = { ...shown, task, signature };
  if (signature !== shown.signature) {
    const newest = await runsPage(name, "");
    const joint = shown.runs.findIndex((run) => run.run_id === newest.runs.at(-1)?.run_id);
    Object.assign(next, joint < 0 ? newest : { runs: [...newest.runs, ...shown.runs.slice(joint + 1)] });
  }
  return { title: name, current: name, view: taskView(task, next), shown: next };
}

async function runsPage(task, query) {
  const runs = await call(`${taskPath(task)}/runs?limit=${PAGE_RUNS + 1}${query}`);
  return { runs: runs.slice(0, PAGE_RUNS), hasOlder: runs.length > PAGE_RUNS };
}

async function showOlder() {
  const { task, runs } = shown;
  const older = await runsPage(task.task, `&before=${runs.at(-1).run_id}`);
  if (shown.task.task === task.task) shown = { ...shown, runs: [...runs, ...older.runs], hasOlder: older.hasOlder };
}

function decodeName(text) {
  try {
    return decodeURIComponent(text) || undefined;
  } catch {
    return text;
  }
}

/** A lost connection leaves the last view in place; a refusal replaces it. */
function failure(error) {
  if (!(error instanceof Refusal)) {
    console.warn(error);
    return { isOffline: true };
  }
  if (error.status === 401) return { title: "Token", view: tokenForm(), needsToken: true };
  return { title: "Error", view: note("bad", "This cannot be shown", paragraph(error.message)) };
}

function tokenForm() {
  return h("form.card.padded.token", null,
    h("h1", null, "This server needs a token"),
    hasToken() && note("bad", "That token is wrong"),
    h("label", null, "The value of STRANDLINE_TOKEN", h("input", { name: "token", type: "password", required: "", pattern: "\\s*[!-~]+\\s*" })),
    h("button.primary", null, "Continue"));
}

const ACTIONS = {
  refresh: () => start(shown.task.task, "runs", {}),
  force: () => start(shown.task.task, "runs", { force: true }),
  cancel: (button) => cancel(button.dataset.run),
  older: showOlder,
  close: (button) => button.closest("dialog").close(),
  skip: () => main.focus(),
  dismiss,
};

async function act(work) {
  await work;
  shown = { ...shown, signature: null };
  await refresh();
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-action]");
  if (!button) return;
  const { action } = button.dataset;
  if (action in FORMS) openDialog(action, shown.task);
  else act(ACTIONS[action](button));
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const dialog = event.target.closest("dialog");
  const fields = event.target.elements;
  dialog?.close();
  act(dialog ? start(shown.task.task, ...FORMS[dialog.id](fields)) : setToken(fields.token.value.trim()));
});

document.addEventListener("keydown", ({ key }) => key === "Escape" && dismiss());
document.addEventListener("visibilitychange", () => document.hidden || refresh());

window.addEventListener("hashchange", async () => {
  dismiss();
  document.querySelector("dialog[open]")?.close();
  await refresh();
  main.focus({ preventScroll: true });
  window.scrollTo(0, 0);
});

refresh();
