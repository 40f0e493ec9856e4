// What pages are made of.

import { withQuery } from "./api.js";
import { h } from "./dom.js";
import { figure, number } from "./format.js";

/**
 * One visit to an address.
 * @typedef {object} Page
 * @property {string[]} names the parts of the path that vary
 * @property {Object<string, string>} query
 * @property {(changes: object) => string} href this address with other values in its query
 * @property {Set<string>} picked the rows that are ticked
 * @property {object} kept for the page's own use
 * @property {AbortSignal} left
 * @property {() => void} redraw
 */

const tones = {
  good: ["flowing", "Running", "done", "balances", "replayed", "active", "up"],
  info: ["running", "started", "corrected", "Virtual", "Moving", "in progress", "ready"],
  warn: ["unknown", "Paused", "paused", "held", "retrying", "failed", "open", "restoring", "no gossip"],
  bad: ["stuck", "broken", "Disabled", "No handler", "missing", "failing"],
};

export const pill = (state) => h("span.pill", { class: Object.keys(tones).find((tone) => tones[tone].includes(state)) }, state.replace("_", " ").replace("ready", "waiting"));

export const link = (href, ...text) => h("a", { href }, text);

export const code = (text) => h("span.code", text);

export const banner = (tone, ...text) => h("p.banner", { class: tone }, text);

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

/** @param {Object<string, any>} values by label; the empty ones are left out */
export const facts = (values) => h("dl", Object.entries(values).map(([label, value]) => (value || value === 0) && h("div", h("dt", label), h("dd", value))));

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
 * A column of tick boxes.
 * @param {Page} page
 */
export function picker(page, rows, keyOf) {
  const box = (label, keys) => h("input", {
    type: "checkbox", "aria-label": label, checked: keys.every((key) => page.picked.has(key)),
    onchange: ({ target }) => {
      for (const key of keys) page.picked[target.checked ? "add" : "delete"](key);
      page.redraw();
    },
  });
  return [box("Select all on this page", rows.map(keyOf)), (row) => box(`Select ${row.id}`, [keyOf(row)]), "narrow"];
}

/** @param {Page} page */
export const pager = (page, next, name = "from") =>
  (next || page.query[name]) && h("div.actions", page.query[name] && h("a.button", { href: page.href({ [name]: "" }) }, "First page"),
    next && h("a.button", { href: page.href({ [name]: String(next) }) }, "Next page")) || null;

/**
 * Fields whose values are in the page's query.
 * @param {Page} page
 * @param {Object<string, string>} labels by name
 * @param {string} [elsewhere] the address to go to, if it is not the page's
 */
export function search(page, labels, verb = "Search", elsewhere) {
  const onsubmit = (event) => {
    event.preventDefault();
    const values = Object.fromEntries([...new FormData(event.target)].map(([name, value]) => [name, value.trim()]));
    location.hash = elsewhere ? withQuery(elsewhere, values) : page.href({ ...values, from: "" });
  };
  const inputs = Object.entries(labels).map(([name, label]) =>
    h("input", { type: "search", name, placeholder: label, "aria-label": label, value: page.query[name], "data-key": `${name}=${page.query[name] ?? ""}` }));
  return h("form.row", { role: "search", onsubmit }, inputs, h("button", verb));
}
