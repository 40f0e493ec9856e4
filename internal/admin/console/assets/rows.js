// Published rows, and the records behind one.

import { withQuery } from "./api.js";
import { causesOf } from "./corrections.js";
import { h } from "./dom.js";
import { allLines, byName, downloadButton } from "./download.js";
import { ago, excerpt, number, plural } from "./format.js";
import { listing } from "./lists.js";
import { banner, card, cellColumns, code, facts, link, pager, pill, search, table, tabs } from "./parts.js";
import { placeLink } from "./records.js";
import { status, streamed, task } from "./tasks.js";
import { batchLink, workflowPage } from "./workflow.js";

/** The work of a task that finds a page of rows. */
export const rows = (base, query) => streamed(`${base}/rows`, query, (line, task) => task.items.push(line.published));

export const rowsDownload = (base, query) => downloadButton("rows", allLines(`${base}/rows`, query, "published"), (row) => [
  ...byName(row.cells), ["output", row.output], ["batch", row.batch], ...(row.sign ? [["sign", row.sign]] : []),
]);

const signPill = (row) => pill(row.sign < 0 ? "taken back" : "added");

/** A table for each output, and for each set of columns that it has had. more follows each, and is given its rows. */
export const rowTables = (base, all, more = () => null) => [...Map.groupBy(all.toSorted((a, b) => Boolean(a.sign) - Boolean(b.sign)), (row) => [row.output, Boolean(row.sign), ...row.cells.map((cell) => cell.name)].join("\n")).values()].map((some) => [
  h("h3", some[0].output, some[0].sign && ", by corrections"),
  table(some, [
    ["", (row) => (row.id ? link(`#${base}/rows/${row.id}`, "Records") : signPill(row)), "narrow"],
    ...cellColumns(some[0].cells, (row) => row.cells), ["Batch", (row) => batchLink(base, row.batch)],
  ]),
  more(some),
]);

export const rowsPage = workflowPage("Rows", async (page, base, w) => {
  const { text, batch, output, from } = page.query;
  const version = text || from ? 0 : `${w.totals.written} ${w.totals.corrections}`;
  const found = await task(page, "rows", rows(base, { text, batch, output, from, limit: 50 }), version);
  const actions = [search(page, { text: "Any value", batch: "Batch" }), rowsDownload(base, { text, batch, output })];
  const outputs = w.plan.flatMap((box) => (box.kind === "forward" ? [[box.to, box.branch ?? "forward"]] : box.routes?.map((route) => [route.to, route.label]) ?? []));
  const current = outputs.find((names) => names.includes(output))?.[0] ?? output ?? "All outputs";
  return [
    outputs.length > 1 && tabs("Outputs", current, [["All outputs", ""], ...outputs].map(([name, to]) => [name, page.href({ output: to, from: "" })])),
    card({ title: "Published rows", beside: h("span.muted", "the latest batch first"), actions },
      listing(page, found, (some) => rowTables(base, some), text || batch || output ? "No row matches." : "No row has been published.")),
  ];
});

const perPage = 100;

export const rowPage = workflowPage("Rows", async (page, base, w) => {
  const id = page.names[1];
  const found = await task(page, "row", streamed(`${base}/explain`, { row: id }, (line, task) => task.items.push(line.row)), w.totals.corrections);
  const [row] = found.items;
  if (!row) return card("A row", status([found], "Running its batches again"), found.error && link(withQuery(`#${base}/rows`, { batch: parseInt(id) }), "See its batch's rows as they now stand"));
  const records = found.items.flatMap((alike) => alike.records);
  return [
    card({ title: `A row of ${row.output}`, beside: batchLink(base, row.batch, `batch ${row.batch}`) }, cellFacts(row.row),
      found.items.length > 1 && banner("info", `Its batch has ${found.items.length} rows that are just alike. These are the records of all of them.`), status([found])),
    card("Corrections since", row.corrections ? row.corrections.map((c) => correction(base, c)) : h("p.muted", "None has changed a row with its key.")),
    card({ title: plural(records.length, "record"), actions: downloadButton("records", () => records, recordRow) },
      row.sums && h("p.muted", `They add up to ${row.sums.map((cell) => `${cell.name} ${cell.text}`).join(", ")}, before any later step.`),
      recordTable(page, base, records)),
  ];
});

/** Columns can have any names, so they are no keys of an object. */
const cellFacts = (cells) => facts(cells.map((cell) => [cell.name, cell.text || "–"]));

const correction = (base, c) => [
  h("p", batchLink(base, c.batch, `Batch ${c.batch}`), `, ${causesOf(c)} by ${c.by ?? "the workflow"}, `, ago(c.at), c.note && `: ${c.note}`),
  table(c.rows, [["", signPill, "narrow"], ...cellColumns(c.rows[0].cells, (row) => row.cells)]),
];

const pairs = (cells = []) => cells.map((cell) => h("div", h("span.muted", cell.name, " "), cell.text));

function recordTable(page, base, records) {
  const from = Number(page.query.from) || 0;
  const reference = (r) => h("div", code(r.file), h("div.muted", r.row.map((cell) => `${cell.name} ${cell.text || "–"}`).join(", ")));
  return [
    records.length > perPage && h("p.muted", `${number(from + 1)} to ${number(Math.min(records.length, from + perPage))}`),
    table(records.slice(from, from + perPage), [
      ["Where", (r) => r.batch && placeLink(base, r), "text"],
      ["Record", (r) => [h("div.code", excerpt(r.raw)), r.note && h("div.muted", r.note)], "wide"],
      records.some((r) => r.added) && ["Added", (r) => pairs(r.added)], records.some((r) => r.offered) && ["Gave", (r) => pairs(r.offered)],
      records.some((r) => r.references) && ["Prices and other reference rows used", (r) => r.references?.map(reference), "wide"],
    ], "No record is behind it."),
    pager(page, from + perPage < records.length && from + perPage, "from", true),
  ];
}

const recordRow = (r) => [
  ...Object.entries({ file: r.file, line: r.line, batch: r.batch, record: r.raw, note: r.note }), ...byName(r.added, "added "), ...byName(r.offered, "gave "),
  ...(r.references ?? []).flatMap((used) => byName(used.row, `${used.file} `)),
];
