// What the buttons ask of the API, and the answer that each shows.

import { call, runPath, taskPath } from "./api.js";
import { h, patch } from "./dom.js";
import { button, isLive, note, paragraph, runLink, verdict } from "./parts.js";

const objectsOf = (form) => (form.object.value ? [form.object.value] : undefined);

/** Each dialog's route and body. */
export const FORMS = {
  full: (form) => ["runs", { refresh: "full", objects: objectsOf(form) }],
  verify: (form) => ["verifications", { objects: objectsOf(form), repair: form.repair.checked }],
  backfill: (form) => ["backfills", {
    object: form.object.value,
    from: form.from.value || undefined,
    offset_days: form.days.value ? Number(form.days.value) : undefined,
  }],
};

export function openDialog(id, task) {
  const dialog = document.getElementById(id);
  const select = dialog.querySelector("select");
  const names = task.objects.map(({ object }) => new Option(object, object));
  select.replaceChildren(...("all" in select.dataset ? [new Option("All objects", "")] : []), ...names);
  select.form.reset();
  dialog.showModal();
}

/** The run that the answer is about, while it may still change. */
let followed = null;

export function start(task, route, body) {
  return ask(`${taskPath(task)}/${route}`, body, (run) => {
    // On a full refresh, `force` would also take over a table that is not ours.
    const mayForce = run.status === "ignored" && route === "runs" && body.refresh !== "full";
    showRun(run, mayForce && button("button", "force", "Start anyway"));
  });
}

export function cancel(runId) {
  return ask(`${runPath(runId)}/cancel`, {}, (run) => (isLive(run) ? show(note("plain", "Stopping"), run.run_id) : showRun(run)));
}

/** Keeps the answer up to date, since a run that has started can still be refused, or fail. */
export async function follow() {
  const run = followed && (await call(runPath(followed)));
  if (run && run.run_id === followed && run.status !== "running") showRun(run);
}

export function dismiss() {
  followed = null;
  patch(document.getElementById("answer"));
}

function showRun(run, offer) {
  const content = [run.reason && paragraph(run.reason), offer || h("p", null, runLink(run, "See the run"))];
  show(note(...verdict(run), content), isLive(run) ? run.run_id : null);
}

function show(answer, runId = null) {
  followed = runId;
  patch(document.getElementById("answer"), answer, button("button.dismiss", "dismiss", "×", { "aria-label": "Dismiss" }));
}

function ask(path, body, answer) {
  return call(path, body).then(answer, (error) => show(note("bad", "Not done", paragraph(error.message))));
}
