// Makes changes, and says how they went.

import { newAct } from "./api.js";
import { h, update } from "./dom.js";
import { banner, button, progress } from "./parts.js";

/** @typedef {(values: Object<string, string>, send: import("./api.js").Send) => Promise<string>} Answer returns what it did */

let noticeTimer;

function done(text) {
  const notice = document.getElementById("notice");
  notice.textContent = text;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => notice.replaceChildren(), 7000);
  dispatchEvent(new Event("changed"));
}

/** With no answer, or a 503, nobody can say that it did not work. */
const isInDoubt = (error) => "status" in error && (error.status ?? 503) >= 502;

/** Another node than the first try's finds nothing left to do, or refuses. */
const afterDoubt = " If less was left to do than you expected, the first try had done it.";

const trouble = (error, wasInDoubt) => banner("bad", error.message.replace(/(?<![.?])$/, "."),
  isInDoubt(error) ? " It may or may not have been done. It is safe to try again, and is done at most once." : wasInDoubt && " The first try may have done it.");

// The second click of a double click, and a key that is held down, would press whatever the first has put in its place.
let beganOnButton = false;
for (const type of ["mousedown", "click"]) {
  addEventListener(type, (event) => {
    if (event.detail <= 1) beganOnButton = Boolean(event.target.closest("button, .button"));
    else if (beganOnButton) event.preventDefault(), event.stopPropagation();
  }, true);
}
addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && !event.target.matches("textarea") && event.preventDefault(), true);

const underWay = new Set();

/**
 * A button that makes a change with no question. If that fails, it offers to try the same again.
 * @param {string} label
 * @param {string} title names the change, and what it is to
 * @param {Answer} change
 */
export const actButton = (label, title, change) => button(label, async () => {
  if (underWay.has(title)) return;
  const send = newAct();
  underWay.add(title);
  await change({}, send).then(done, (error) => fill(openDialog(), { title, answers: { "Try again": change } }, send, error));
  underWay.delete(title);
});

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {string} label
 * @property {any} [value]
 * @property {number} [rows]
 * @property {string[]} [options]
 * @property {boolean} [half] it shares its line with another
 */

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {any} [text]
 * @property {Field[]} [fields] their other properties are attributes
 * @property {Object<string, Answer>} [answers] by their buttons' labels; the last is the main one
 * @property {boolean} [danger] it cannot be undone
 * @property {() => Promise<number|undefined>} [share] says how far the change has come
 */

/** The field that says why. */
export const note = { name: "note", label: "Note, for the audit", maxlength: 500 };

/** Returns the values that differ from those that a form began with, so that an edit undoes nobody else's. */
export const changedValues = (fields, values) =>
  Object.fromEntries(fields.filter((f) => values[f.name].trim() !== String(f.value ?? "").trim()).map((f) => [f.name, values[f.name].trim()]));

const isAsking = () => Boolean(document.querySelector("dialog[open]"));

/**
 * Asks first, and stays open with the reason if the change is refused.
 * @param {Question} question
 */
export function ask(question) {
  if (!isAsking()) fill(openDialog(), question, newAct());
}

/**
 * Does something that may take long, in a dialog that can cancel it. What it returns, if anything, is then asked.
 * @param {string} title
 * @param {(signal: AbortSignal, report: (text: string) => void) => Promise<Question|void>} work
 */
export async function askAfter(title, work) {
  if (isAsking()) return;
  const [dialog, controller, status] = [openDialog(), new AbortController(), h("p.muted", { role: "status" })];
  dialog.addEventListener("close", () => controller.abort());
  fill(dialog, { title, text: [progress(), status] });
  const question = await work(controller.signal, (text) => update(status, text)).catch((error) => ({ title, text: banner("bad", error.message) }));
  if (!question) dialog.close();
  else if (dialog.open) fill(dialog, question, newAct());
}

function openDialog() {
  const dialog = document.body.appendChild(h("dialog", { "aria-labelledby": "question" }));
  dialog.onclose = () => dialog.remove();
  dialog.showModal();
  return dialog;
}

/** @param {Question} question */
function fill(dialog, { title, text, fields = [], answers = {}, danger, share }, send, failed) {
  const status = h("div.stack", { role: "alert" }, failed && trouble(failed));
  const labels = Object.keys(answers).reverse(); // Enter presses the first button
  let [working, wasInDoubt] = [false, Boolean(failed && isInDoubt(failed))];
  const follow = async () => {
    for (; working && share; await new Promise((wake) => setTimeout(wake, 500))) {
      const part = await share().catch(() => undefined);
      if (working) update(status, progress(part), h("p.muted", "Working. It goes on if you close this."));
    }
  };
  const onsubmit = async (event) => {
    event.preventDefault();
    if (working) return;
    const values = Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.replaceAll("\r\n", "\n")]));
    working = true;
    for (const b of buttons) b.disabled = true;
    update(leave, "Close"); // as it no longer cancels anything
    update(status, h("p.muted", "Working…"));
    follow();
    try {
      const outcome = await answers[event.submitter.value](values, send);
      done(outcome + (wasInDoubt && !send.isReplayed ? afterDoubt : ""));
      dialog.close();
    } catch (error) {
      if (!dialog.open) done(`${title} ${trouble(error, wasInDoubt).textContent}`);
      update(status, trouble(error, wasInDoubt));
      wasInDoubt ||= isInDoubt(error);
      for (const b of buttons) b.disabled = false;
      (form.elements[fields[0]?.name] ?? event.submitter).focus();
    }
    working = false;
  };
  const buttons = labels.map((label, i) => h(i ? "button" : "button.primary", { value: label, class: danger && "danger" }, label));
  const leave = button(labels.length || !send ? "Cancel" : "Close", () => dialog.close());
  const form = h("form.stack", { onsubmit }, h("h2", { id: "question" }, title), text && h("div.stack", text), fields.length > 0 && h("div.fields", fields.map(field)), status,
    h("div.actions", buttons, leave));
  dialog.replaceChildren(form);
  (form.elements[fields[0]?.name] ?? (danger ? leave : buttons[0] ?? leave)).focus();
}

function field({ label, half, ...control }) {
  if (control.type === "checkbox") return h("label.tick", h("input", control), label);
  return h("label", { class: half && "half" }, label, input(control));
}

function input({ value, rows, options, ...attributes }) {
  if (options) return h("select", attributes, options.map((option) => h("option", { selected: option === value }, option)));
  return rows ? h("textarea", { ...attributes, rows, spellcheck: "false" }, value) : h("input", { ...attributes, value, autocomplete: "off" });
}
