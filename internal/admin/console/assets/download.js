// Saves a whole list as CSV that a spreadsheet opens safely.

import { answers, pages } from "./api.js";
import { askAfter } from "./dialog.js";
import { h } from "./dom.js";
import { plural } from "./format.js";
import { button } from "./parts.js";

/** A decimal that is text in JSON, as a number for a download. */
export const amount = (text) => JSON.rawJSON(text);

/** The cells of a row by their names, for a download. */
export const byName = (cells = [], prefix = "") => cells.map((c) => [prefix + c.name, typeof c.value === "string" || c.value === null ? c.text : { rawJSON: c.text }]);

/** Text that a spreadsheet would take for a formula gets an apostrophe. Quotes keep it whole with any separator. */
function cell(value) {
  if (value?.rawJSON !== undefined) return value.rawJSON;
  if (typeof value !== "string") return String(value ?? "");
  const text = /^\s*[=+\-@]|^[\t\r]/.test(value) ? `'${value}` : value;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/**
 * A button that downloads a list. Nothing is saved unless all of it has come.
 * @param {string} name of the file, without its ending
 * @param {(signal: AbortSignal) => AsyncIterable<object>|Iterable<object>} items
 * @param {(item: object) => object|[string, any][]} toRow returns an item's values by their columns
 */
export const downloadButton = (name, items, toRow) => button("Download", () => askAfter(`Downloading ${name}.csv`, async (signal, report) => {
  const [columns, lines, widths] = [new Map(), [], []];
  for await (const item of items(signal)) {
    const [row, cells] = [toRow(item), []];
    for (let [column, value] of Array.isArray(row) ? row : Object.entries(row)) {
      while (cells[columns.get(column)] !== undefined) column += "_"; // a field can have the name of a column of ours
      if (!columns.has(column)) columns.set(column, columns.size);
      cells[columns.get(column)] = cell(value);
    }
    widths.push(cells.length);
    if (lines.push(cells.join(",")) % 1000 === 0) report(plural(lines.length, "row"));
  }
  signal.throwIfAborted();
  const text = [[...columns.keys()].map(cell).join(","), ...lines.map((line, i) => line + ",".repeat(columns.size - widths[i]))];
  const href = URL.createObjectURL(new Blob(["\uFEFF", text.join("\r\n"), "\r\n"], { type: "text/csv" }));
  h("a", { href, download: `${name}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}), { "aria-label": `Download ${name}` });

function checkWhole(missing) {
  if (missing?.length) throw new Error(`Nothing is saved, as a part would be left out: ${missing[0]}`);
}

/** The items of all pages of a listing. */
export const allPages = (address, query, name) => async function* (signal) {
  for await (const page of pages(address, { ...query, from: "", limit: 1000 }, signal)) {
    checkWhole(page.missing);
    yield* page[name];
  }
};

/** The items in all lines of a search of history. */
export const allLines = (address, query, name, isWanted = () => true) => async function* (signal) {
  for await (const line of answers(address, query, signal)) {
    checkWhole(line.end?.missing);
    if (line[name] && isWanted(line[name])) yield line[name];
  }
};
