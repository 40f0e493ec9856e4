// The audit: batches, their files, and traces.

import { get, isWorkflowAdmin, path, withQuery } from "./api.js";
import { correctionFacts, previewOf } from "./corrections.js";
import { h } from "./dom.js";
import { allPages, downloadButton } from "./download.js";
import { gapsCard } from "./files.js";
import { ago, bytes, moment, number, plural } from "./format.js";
import { list, listing } from "./lists.js";
import { banner, card, code, count, facts, link, pager, pill, problem, search, table } from "./parts.js";
import { fileLink } from "./records.js";
import { batchLink, workflowPage } from "./workflow.js";

const shownRows = 500;

function kindOf(b) {
  if (b.closed_through) return `close through ${b.closed_through}`;
  return b.flush ? `${b.kind} and flush`.replace("tick and ", "") : b.kind;
}

const inBranch = (text, { branch }) => (branch ? `${text} in ${branch}` : text);

const stateOf = (b) => pill(b.finished ? "balances" : "in progress");

/** The columns of a balance, for rows that are batches or files. */
const balance = (base, filterOf) => [
  ["Read", (r) => count(r.read), "number"],
  ["Filtered", (r) => count(r.filtered), "number"],
  ["Rejected", (r) => count(r.rejected, withQuery(`#${base}/rejects`, { ...filterOf(r), settled: true })), "number"],
  ["Duplicates", (r) => count(r.duplicates, withQuery(`#${base}/duplicates`, filterOf(r))), "number"],
  ["Conflicts", (r) => count(r.conflicts, withQuery(`#${base}/duplicates`, { ...filterOf(r), conflicts: true })), "number"],
  ["Accepted", (r) => count(r.accepted), "number"],
];

const fileColumn = (base) => ["File", (f) => [
  fileLink(base, f.name), f.withdrawn && h("div", pill(f.withdrawn, "warn")), f.duplicate_of && h("div.muted", "skipped, as a duplicate of ", fileLink(base, f.duplicate_of)),
], "wide"];

const batchColumn = (base) => ["Batch", (r) => batchLink(base, r.batch)];

const outputColumns = (base, batch) => [
  fileColumn(base), ["Rows", (o) => count(o.rows, withQuery(`#${base}/rows`, { batch: o.batch ?? batch })), "number"], ["Size", (o) => bytes(o.bytes), "number"],
  ["SHA-256", (o) => h("span.muted", { title: o.sha256 }, o.sha256?.slice(0, 16) ?? "–")],
];

const cut = (rows) => rows.length > shownRows && h("p.muted", `These are the first ${shownRows} of ${number(rows.length)}. The command line lists all.`);

const traceForm = (page, base) => search(page, { file: "An input or output file" }, "Trace", (values) => withQuery(`#${base}/trace`, values));

/** Names a batch's first file, and counts the rest. */
function filesOf(base, b) {
  const [first, more] = [b.first_input, b.files + b.duplicate_files - 1];
  if (!first) return count(0);
  const others = b.duplicate_files - (first.duplicate_of ? 1 : 0);
  return [
    fileColumn(base)[1](first), more > 0 && h("div.muted", `and ${number(more)} more`),
    others > 0 && h("div", link(withQuery(`#${base}/duplicates`, { batch: b.batch }), plural(b.duplicate_files, "duplicate file"))),
  ];
}

const correctedBy = (base, b) => b.corrected_by && ["corrected by ", b.corrected_by.map((n, i) => [i > 0 && ", ", batchLink(base, n, `batch ${n}`)])];

export const batchesPage = workflowPage("Batches", async (page, base, w) => {
  const found = await list(page, `${base}/batches`, { from: page.query.from }, "batches");
  const download = downloadButton("batches", allPages(`${base}/batches`, {}, "batches"), ({ batch, clock, kind, files, duplicate_files, read, filtered, rejected, duplicates, conflicts, accepted, written }) =>
    ({ batch, began: clock, kind, files, duplicate_files, read, filtered, rejected, duplicates, conflicts, accepted, written }));
  return [
    gapsCard(base, w),
    card({ title: "Batches", actions: [traceForm(page, base), download] }, listing(page, found, (batches) => table(batches, [
      batchColumn(base), ["Began", (b) => ago(b.clock)], ["Kind", (b) => [kindOf(b), h("div.muted", correctedBy(base, b))], "text"], ["State", stateOf], ["Files", (b) => filesOf(base, b), "wide"],
      ...balance(base, (b) => ({ batch: b.batch })), ["Written", (b) => count(b.written, withQuery(`#${base}/rows`, { batch: b.batch })), "number"],
    ], "", (b) => b.batch), "No batch yet. One begins when a file arrives.")),
  ];
});

/** The column that leads to the back-out of a file that counts. */
const backOut = (base, w, batchOf) => isWorkflowAdmin(w.workflow) && ["", (f) =>
  !f.replay && batchOf(f) && h("div.actions", h("a.button", { href: previewOf(base, { file: f.name, batch: batchOf(f) }) }, "Back out…"))];

export const batchPage = workflowPage("Batches", async (page, base, w) => {
  const b = await get(base + path`/batches/${page.names[1]}`, { from: page.query.from, limit: 50 });
  const amounts = { Read: "read", Adjusted: "adjusted", Filtered: "filtered", Rejected: "rejected", Duplicates: "duplicates", "Change in open": "open_change", Written: "written" };
  const rows = { Made: "made", Replayed: "replayed", Filtered: "filtered", Rejected: "rejected", Duplicates: "duplicates", Passed: "passed", "Open after": "open" };
  return [
    card({ title: `Batch ${b.batch}`, beside: stateOf(b) },
      b.corrected_by && banner("warn", "These figures are as they were published. They have been ", correctedBy(base, b), "."),
      b.correction && h("p.muted", "It is a correction, so its figures are differences."),
      b.finished && banner("good", `${number(b.read)} read = ${number(b.filtered)} filtered + ${number(b.rejected)} rejected + ${number(b.duplicates)} duplicates + ${number(b.accepted)} accepted`),
      facts({ Kind: kindOf(b), Began: moment(b.clock), "Record time": b.record_time && moment(b.record_time), "Rows written": number(b.written), "Holds records since": `batch ${b.since_batch}` })),
    b.correction && card("Correction", correctionFacts(base, b.correction)),
    card("Input", table(b.inputs, [
      fileColumn(base), ["Size", (f) => bytes(f.bytes), "number"], ...balance(base, (f) => ({ batch: b.batch, file: f.name })), b.kind === "files" && backOut(base, w, () => b.batch),
    ], "This batch read no file."), pager(page, b.next)),
    b.branches && card("Branches", table(b.branches, [
      ["Branch", (r) => r.name], ...balance(base, (r) => ({ batch: b.batch, branch: r.name })).filter(([title]) => title !== "Conflicts"),
      ["Written", (r) => count(r.written), "number"],
    ])),
    b.totals.length > 0 && card("Control totals", table(b.totals, [
      ["Field", (t) => inBranch(t.field, t)], ...Object.entries(amounts).map(([title, name]) => [title, (t) => t[name], "number"]),
    ])),
    b.aggregates.length > 0 && card("Rows", table(b.aggregates, [
      ["Of", (a) => inBranch(`${a.step ?? "aggregate"} ${b.aggregates.indexOf(a) + 1}`, a)], ...Object.entries(rows).map(([title, name]) => [title, (a) => count(a[name] ?? 0), "number"]),
    ])),
    b.lookups.length > 0 && card("Reference files", table(b.lookups, [["File", (l) => code(l.name)], ["SHA-256", (l) => code(l.sha256), "wide"]])),
    card("Output", table(b.outputs.slice(0, shownRows), outputColumns(base, b.batch), b.finished ? "This batch wrote nothing." : "Nothing is published yet."), cut(b.outputs)),
  ];
});

export const tracePage = workflowPage("Batches", async (page, base, w) => {
  const { file, from } = page.query;
  const t = await get(`${base}/trace`, { file, from, limit: 100 }).catch((error) => (error.status ? { error } : Promise.reject(error)));
  const top = card({ title: "Trace", actions: traceForm(page, base) }, t.error && banner("bad", t.error.message));
  if (t.error) return top;
  const none = (text) => (from || t.next ? "None on this page." : text);
  const inputs = card(t.is_input ? "This input" : "Came from", table(t.inputs, [
    batchColumn(base), fileColumn(base), ...balance(base, (f) => ({ batch: f.batch, file: f.name })), t.is_input && backOut(base, w, (f) => !f.withdrawn && f.batch),
  ], none("No batch has read it.")));
  const outputs = card(t.is_input ? "Fed" : "This output", table(t.outputs.slice(0, shownRows), [batchColumn(base), ...outputColumns(base)], none("No output yet.")), cut(t.outputs));
  return [
    top, t.rejected && problem("bad", `The file is rejected: ${t.rejected}`, "None of its records count.", link(`#${base}/rejects`, "See the ways on")),
    t.partial && banner("warn", "This is not all: some of the batches are not finished, or have left the audit."),
    t.is_input ? [inputs, outputs] : [!from && outputs, inputs],
    pager(page, t.next),
    h("p.muted", "A trace goes by batch: any input of a batch may have had a part in any row that the batch fed.",
      t.open_sessions > 0 && ` ${plural(t.open_sessions, "open session")} may hold more of its records.`),
  ];
});
