// What pages are made of.

import { h } from "./dom.js";
import { excerpt, figure, number } from "./format.js";

/**
 * One visit to an address.
 * @typedef {object} Page
 * @property {string[]} names the parts of the path that vary
 * @property {Object<string, string>} query
 * @property {(changes: object) => string} href this address with other values in its query
 * @property {Set<string>} picked the rows that are ticked
 * @property {object} kept for the page's own use
 * @property {AbortSignal} left
 * @property {number} changes how many the user has made during it
 * @property {() => void} redraw
 * @property {() => void} soon redraws in a moment, however often it is called
 */

const tones = {
  good: ["flowing", "Running", "done", "balances", "replayed", "active", "up", "accepted", "added", "released"],
  info: ["running", "started", "corrected", "Virtual", "Moving", "in progress", "ready"],
  warn: ["unknown", "Paused", "paused", "held", "retrying", "failed", "open", "restoring", "no gossip", "duplicate", "conflict"],
  bad: ["stuck", "broken", "Disabled", "No handler", "missing", "failing", "rejected", "unreadable", "taken back"],
};

export const pill = (state, tone = Object.keys(tones).find((tone) => tones[tone].includes(state))) => h("span.pill", { class: tone }, state.replace("_", " ").replace("ready", "waiting"));

export const link = (href, ...text) => h("a", { href }, text);

export const code = (text) => h("span.code", text);

export const banner = (tone, ...text) => h("p.banner", { class: tone }, text);

/** A banner that says what is wrong and what to do, and leads to the cause. */
export const problem = (tone, text, remedy, onward) => h("div.banner", { class: tone }, h("p", text), h("p.muted", remedy, " ", onward));

/** @param {number} [share] from 0 to 1, if that is known */
export const progress = (share) => h("progress", { value: share, "aria-label": "Progress" });

export const empty = (...text) => h("p.empty", text);

export const button = (text, onclick, more = {}) => h("button", { type: "button", onclick, ...more }, text);

/** A title, what stands beside it, and buttons at the end of its line. */
export const heading = (title, beside, ...actions) => h("div.row", h("h1", title), beside, h("div.actions.end", actions));

/** @param {string|{title: string, beside?: any, actions?: any}} head */
export function card(head, ...body) {
  const { title, beside, actions } = typeof head === "string" ? { title: head } : head;
  return h("section.card", { "data-key": title }, h("div.row", h("h2", title), beside, actions && h("div.actions.end", actions)), body);
}

/** A figure. With a tone, it takes that while it is above 0. */
export const tile = (label, n, { href, tone, current } = {}) =>
  h(href ? "a.tile" : "div.tile", { href, class: n > 0 && tone, "aria-current": current && "true" }, h("span", label), h("b", typeof n === "number" ? figure(n) : n));

/** A number in a table, which leads to what it counts. */
export const count = (n, href, tone) => (n ? h(href ? "a" : "span", { href }, h(tone ? "b.toned" : "span", { class: tone }, number(n))) : h("span.muted", "0"));

/** @param {Object<string, any>} values by label, or as pairs; the empty ones are left out */
export const facts = (values) => h("dl", (Array.isArray(values) ? values : Object.entries(values)).map(([label, value]) => (value || value === 0) && h("div", h("dt", label), h("dd", value))));

export const tabs = (label, current, links) =>
  h("nav", { "aria-label": label }, links.map(([text, href]) => h("a", { href, "aria-current": text === current && "page" }, text)));

/**
 * @param {object[]} rows
 * @param {([any, (row: object) => any, string?]|false)[]} columns each a heading, a cell and a class
 * @param {string} ifNone
 * @param {(row: object) => string} [keyOf]
 */
export function table(rows, columns, ifNone, keyOf) {
  const shown = columns.filter(Boolean);
  if (!rows.length) return empty(ifNone);
  return h("div.scroll", { tabindex: 0 }, h("table",
    h("thead", h("tr", shown.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title || h("span.unseen", "Actions"))))),
    h("tbody", rows.map((row) => h("tr", { "data-key": keyOf?.(row) }, shown.map(([title, cell, kind]) =>
      h("td", { class: kind, "data-title": typeof title === "string" && title }, cell(row))))))));
}

/**
 * The columns for rows that have cells.
 * @param {{name: string, value: any}[]} first the cells of the first row
 * @param {(row: object) => {text: string}[]} cellsOf
 */
export const cellColumns = (first, cellsOf) => first.map(({ name, value }, i) =>
  [name, (row) => excerpt(cellsOf(row)[i].text, 80), typeof value === "number" || value?.rawJSON ? "number" : "text"]);

/**
 * A column of tick boxes, for some of a table's rows.
 * @param {Page} page
 */
export function picker(page, rows, keyOf) {
  const box = (label, keys) => h("input", {
    type: "checkbox", "aria-label": label, checked: keys.length > 0 && keys.every((key) => page.picked.has(key)),
    onchange: ({ target }) => {
      for (const key of keys) page.picked[target.checked ? "add" : "delete"](key);
      page.redraw();
    },
  });
  return [box("Select all on this page", rows.map(keyOf)), (row) => rows.includes(row) && box(`Select ${row.id}`, [keyOf(row)]), "narrow"];
}

/**
 * The buttons for the rows that are ticked, if any are. It stays when those leave the list, so nothing wider takes its place.
 * @param {Page} page
 * @param {(picked: object[]) => any} buttonsFor
 */
export function selection(page, rows, keyOf, buttonsFor) {
  const picked = rows.filter((row) => page.picked.has(keyOf(row)));
  const gone = page.picked.size - picked.length;
  const clear = () => (page.picked.clear(), page.redraw());
  return page.picked.size > 0 && h("div.actions", { "data-key": "selection" }, h("b", `${picked.length} selected`),
    gone > 0 && h("span.muted", `${gone} that you ticked ${gone === 1 ? "has" : "have"} left this list.`), picked.length > 0 && buttonsFor(picked), button("Clear the selection", clear));
}

/**
 * @param {Page} page
 * @param {boolean} [inPlace] the pages are parts of what the visit has already, so it goes on
 */
export function pager(page, next, name = "from", inPlace = false) {
  const turn = (text, to) => (inPlace ? button(text, () => ((page.query[name] = to), page.redraw())) : h("a.button", { href: page.href({ [name]: to }) }, text));
  return Boolean(next || page.query[name]) && h("div.actions", Boolean(page.query[name]) && turn("First page", ""), Boolean(next) && turn("Next page", String(next)));
}

/**
 * Fields on a line, and a button.
 * @param {Object<string, object>} fields the attributes of each, by name
 * @param {(values: Object<string, string>) => void} submit
 */
export function form(verb, fields, submit, attributes = {}) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit(Object.fromEntries([...new FormData(event.target)].map(([name, value]) => [name, value.trim()])));
  };
  return h("form.row", { ...attributes, onsubmit }, Object.entries(fields).map(([name, more]) => h("input", { name, autocomplete: "off", ...more })), h("button", verb));
}

/**
 * Fields whose values are in the page's query.
 * @param {Page} page
 * @param {Object<string, string>} labels by name
 */
export function search(page, labels, verb = "Search", hrefOf = (values) => page.href({ ...values, from: "" })) {
  const fields = Object.entries(labels).map(([name, label]) =>
    [name, { type: "search", placeholder: label, "aria-label": label, value: page.query[name], "data-key": `${name}=${page.query[name] ?? ""}` }]);
  return form(verb, Object.fromEntries(fields), (values) => go(hrefOf(values)), { role: "search" });
}

/** Goes to an address, and starts afresh if it is there already. */
export const go = (href) => (href === location.hash ? dispatchEvent(new Event("hashchange")) : (location.hash = href));
