// What the buttons ask of the API, and the answer that each shows.

import { call, runPath, taskPath } from "./api.js";
import { h, patch } from "./dom.js";
import { capital } from "./format.js";
import { button, isLive, note, paragraph, runLink } from "./parts.js";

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

export function start(task, route, body) {
  return ask(`${taskPath(task)}/${route}`, body, (run) => {
    if (run.status !== "ignored" && run.status !== "refused") {
      return note("good", "Started", h("p", null, run.reason && `${capital(run.reason)}. `, runLink(run, "Follow the run")));
    }
    // On a full refresh, `force` would also take over a table that is not ours.
    const mayForce = run.status === "ignored" && route === "runs" && body.refresh !== "full";
    return note("warn", capital(run.status), paragraph(run.reason), mayForce && button("button", "force", "Start anyway"));
  });
}

export function cancel(runId) {
  return ask(`${runPath(runId)}/cancel`, {}, (run) =>
    isLive(run) || run.status === "cancelled"
      ? note("plain", "Cancel accepted", h("p", null, "What the run has committed stays in the target."))
      : note("plain", "Nothing to cancel", h("p", null, `The run had already ended as ${run.status}.`)));
}

export const dismiss = () => patch(document.getElementById("answer"));

async function ask(path, body, describe) {
  const answer = await call(path, body).then(describe, (error) => note("bad", "Not done", paragraph(error.message)));
  patch(document.getElementById("answer"), answer, button("button.dismiss", "dismiss", "×", { "aria-label": "Dismiss" }));
}
