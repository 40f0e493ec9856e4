// Input records with their fates: duplicates, and the record that was kept.

import { withQuery } from "./api.js";
import { h } from "./dom.js";
import { allLines, allPages, downloadButton } from "./download.js";
import { excerpt } from "./format.js";
import { list, listing } from "./lists.js";
import { banner, card, code, link, pill, search, table } from "./parts.js";
import { isWhole, status, streamed, task } from "./tasks.js";
import { batchLink, workflowPage } from "./workflow.js";

export const fileLink = (base, file, text = file) => link(withQuery(`#${base}/trace`, { file }), code(text));

export const placeLink = (base, r) => fileLink(base, r.file, `${r.file}:${r.line}`);

const keptLink = (base, { batch, file, line, branch }) => link(withQuery(`#${base}/duplicates/kept`, { batch, file, line, branch }), "The record kept");

/** Where a record that was found leads on to. */
function onward(base, r) {
  const dropped = (r.outcomes ?? [r]).find((o) => o.fate === "duplicate");
  if (r.duplicate_of) return link(withQuery(`#${base}/trace`, { file: r.duplicate_of }), "The file kept");
  if (r.fate === "rejected") return link(withQuery(`#${base}/rejects`, { batch: r.batch, file: r.file, settled: true }), "Its file's rejects");
  return dropped && keptLink(base, { ...r, branch: dropped.branch });
}

const outcome = (o) => h("div", pill(o.conflict ? "conflict" : o.fate), h("div.muted", o.branch && `${o.branch}: `, excerpt(o.reason)));

/** A table of what find gives. */
export const foundTable = (base, records, leadsOn = true) => table(records, [
  ["Where", (r) => [placeLink(base, r), h("div", batchLink(base, r.batch, `batch ${r.batch}`))], "text"], ["Record", (r) => h("div.code", excerpt(r.raw, 1000)), "wide"],
  ["What became of it", (r) => [(r.outcomes ?? [r]).map(outcome), leadsOn && onward(base, r)], "wide"],
]);

export const foundDownload = (name, address, query, isWanted) => downloadButton(name, allLines(address, query, "record", isWanted),
  ({ file, line, batch, raw, fate, conflict, reason }) => ({ file, line, batch, record: raw, fate: conflict ? "conflict" : fate, reason }));

export const duplicatesPage = workflowPage("Duplicates", async (page, base) => {
  const { file, batch, branch, text, from, conflicts, files_from } = page.query;
  const query = { file, batch, branch, text, conflicts, latest_first: true };
  const [records, files] = await Promise.all([
    list(page, `${base}/duplicates`, { ...query, from }, "duplicates"),
    !conflicts && !branch && !text && list(page, `${base}/duplicates/files`, { file, batch, from: files_from, limit: 10 }, "files"),
  ]);
  const other = link(page.href({ conflicts: conflicts ? "" : true, from: "" }), conflicts ? "All duplicates" : "Only conflicts");
  const toRow = (d) => ({ file: d.file, line: d.line, batch: d.batch, branch: d.branch, record: d.raw });
  const actions = [search(page, { text: "Any value listed", file: "File", batch: "Batch" }), downloadButton(conflicts ? "conflicts" : "duplicates", allPages(`${base}/duplicates`, query, "duplicates"), toRow)];
  const record = (d) => [code(conflicts ? d.raw : excerpt(d.raw)), d.partial && h("div.muted", "only these fields, as its file has not been read again")];
  return [
    (files.items?.length > 0 || (files && files_from)) && card({ title: "Duplicate files", actions: downloadButton("duplicate-files", allPages(`${base}/duplicates/files`, { file, batch }, "files"), (f) => f) },
      h("p.muted", "Each has the text of a file that was collected, so it was skipped unread."),
      listing(page, files, (some) => table(some, [
        ["Batch", (f) => batchLink(base, f.batch)], ["File", (f) => fileLink(base, f.name), "wide"], ["A duplicate of", (f) => fileLink(base, f.duplicate_of), "wide"],
      ]), "", "files_from")),
    card({ title: conflicts ? "Duplicates that differ from the record kept" : "Records dropped as duplicates", beside: other, actions },
      branch && banner("info", `Only the branch ${branch}. `, link(page.href({ branch: "", from: "" }), "Show all")),
      listing(page, records, (some) => table(some, [
        ["Batch", (d) => batchLink(base, d.batch)], ["Where", (d) => [placeLink(base, d), d.branch && h("div", `branch ${d.branch}`)], "text"], ["Record", record, "wide"],
        ["", (d) => keptLink(base, d)],
      ]), file || batch || branch || text || conflicts ? "No record matches." : "No record is listed as a duplicate.")),
  ];
});

export const keptPage = workflowPage("Duplicates", async (page, base) => {
  const { batch, file, line, branch } = page.query;
  const [address, query] = [`${base}/duplicates/kept`, { batch, file, line, branch }];
  const found = await task(page, "kept", streamed(address, query, ({ record }, task) => task.items.push(record)));
  const isIt = (r) => String(r.batch) === batch && r.file === file && String(r.line) === line;
  const isKept = (r) => r.kept;
  const [own, kept, others] = [found.items.filter(isIt), found.items.filter(isKept), found.items.filter((r) => !isIt(r) && !isKept(r))];
  return [
    card({ title: "The duplicate", actions: foundDownload("same-key", address, query) }, status([found], "Reading the input again"), own.length > 0 && foundTable(base, own, false)),
    (kept.length > 0 || isWhole(found)) && card(kept.length > 1 ? "The records with its key that dedup let through" : "The record that was kept",
      kept.length ? foundTable(base, kept.slice(0, 100), false) : h("p.muted", "It is in no batch that history has. That lasts as long as audit.keep.")),
    others.length > 0 && card("Others with that key, in the batches near them", foundTable(base, others.slice(0, 100), false)),
  ];
});
