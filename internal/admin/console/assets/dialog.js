// Makes changes, and says how they went.

import { h, update } from "./dom.js";
import { banner, button } from "./parts.js";

let noticeTimer;

function done(text) {
  const notice = document.getElementById("notice");
  notice.textContent = text;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => notice.replaceChildren(), 7000);
  dispatchEvent(new Event("changed"));
}

/**
 * Makes a change that needs no question.
 * @param {() => Promise<string>} change returns what it did
 */
export const perform = (change) => change().then(done, (error) => done(`That did not work: ${error.message}`));

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {string} label
 * @property {any} [value]
 * @property {number} [rows]
 * @property {string[]} [options]
 * @property {boolean} [half] it shares its line with another
 */

/** Returns the values that differ from those that a form began with, so that an edit undoes nobody else's. */
export const changedValues = (fields, values) =>
  Object.fromEntries(fields.filter((f) => values[f.name].trim() !== String(f.value ?? "").trim()).map((f) => [f.name, values[f.name].trim()]));

/**
 * Asks first, and stays open with the reason if the change is refused.
 * @param {object} question
 * @param {string} question.title
 * @param {any} [question.text]
 * @param {Field[]} [question.fields] their other properties are attributes
 * @param {Object<string, (values: object) => Promise<string>>} question.answers by their buttons' labels; the last is the main one
 * @param {boolean} [question.danger] it cannot be undone
 */
export function ask({ title, text, fields = [], answers, danger }) {
  const problem = h("div", { role: "alert" });
  const labels = Object.keys(answers).reverse(); // Enter presses the first button
  const onsubmit = async (event) => {
    event.preventDefault();
    const values = Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.replaceAll("\r\n", "\n")]));
    for (const b of buttons) b.disabled = true;
    update(problem, h("p.muted", "Working…"));
    try {
      done(await answers[event.submitter.value](values));
      dialog.close();
    } catch (error) {
      if (!dialog.open) done(`That did not work: ${error.message}`);
      update(problem, banner("bad", error.message));
      for (const b of buttons) b.disabled = false;
      (form.elements[fields[0]?.name] ?? event.submitter).focus();
    }
  };
  const buttons = labels.map((label, i) => h(i ? "button" : "button.primary", { value: label, class: danger && "danger" }, label));
  const form = h("form.stack", { onsubmit }, h("h2", { id: "question" }, title), text && h("div.stack", text), fields.length > 0 && h("div.fields", fields.map(field)), problem,
    h("div.actions", buttons, button("Cancel", () => dialog.close(), { autofocus: danger && !fields.length })));
  const dialog = document.body.appendChild(h("dialog", { "aria-labelledby": "question" }, form));
  dialog.onclose = () => dialog.remove();
  dialog.showModal();
}

function field({ label, half, ...control }) {
  if (control.type === "checkbox") return h("label.tick", h("input", control), label);
  return h("label", { class: half && "half" }, label, input(control));
}

function input({ value, rows, options, ...attributes }) {
  if (options) return h("select", attributes, options.map((option) => h("option", { selected: option === value }, option)));
  return rows ? h("textarea", { ...attributes, rows, spellcheck: "false" }, value) : h("input", { ...attributes, value, autocomplete: "off" });
}
