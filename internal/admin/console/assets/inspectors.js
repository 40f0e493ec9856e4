// Duplicates and open sessions.

import { getPage } from "./api.js";
import { h } from "./dom.js";
import { ago, excerpt, moment } from "./format.js";
import { banner, card, code, link, pager, search, table } from "./parts.js";
import { workflowPage } from "./workflow.js";

const searchOn = "None so far. The next page searches on.";

export const duplicatesPage = workflowPage("Duplicates", async (page, base) => {
  const { file, batch, branch, from, conflicts } = page.query;
  const { duplicates, next } = await getPage(`${base}/duplicates`, { file, batch, branch, from, conflicts, latest_first: true }, "duplicates");
  const title = conflicts ? "Duplicates that differ from the record kept" : "Dropped as duplicates";
  const other = link(page.href({ conflicts: conflicts ? "" : true, from: "" }), conflicts ? "All duplicates" : "Only conflicts");
  const record = (d) => [
    code(conflicts ? d.raw : excerpt(d.raw)),
    d.partial && h("div.muted", "only these fields, as its file has not been read again"),
  ];
  return card({ title, beside: other, actions: search(page, { file: "File", batch: "Batch" }) }, table(duplicates, [
    ["Batch", (d) => link(`#${base}/batches/${d.batch}`, d.batch)], ["Where", (d) => [code(`${d.file}:${d.line}`), d.branch && h("div", `branch ${d.branch}`)], "wide"], ["Record", record, "wide"],
  ], next ? searchOn : file || batch || branch || conflicts ? "No duplicate matches." : "No duplicate has been dropped."), pager(page, next));
});

export const sessionsPage = workflowPage("Sessions", async (page, base) => {
  const { key, from } = page.query;
  const { sessions, next, missing } = await getPage(`${base}/sessions`, { key: key?.split("|").map((part) => part.trim()), from }, "sessions");
  const form = search(page, { key: "Key; join fields with |" }, "Find");
  const groups = [...Map.groupBy(sessions, (s) => s.aggregate)].sort(([a], [b]) => a - b);
  return [
    missing?.map((text) => banner("bad", `This leaves out ${text}`)),
    card({ title: "Open sessions and windows", actions: form },
      groups.map(([n, some]) => [(groups.length > 1 || n > 1 || some[0].branch) && h("p.muted", some[0].branch ? `Branch ${some[0].branch}` : `Aggregate ${n}`), sessionTable(some)]),
      !groups.length && table([], [], next ? searchOn : key ? "Nothing is open for that key." : "Nothing is open."), pager(page, next)),
  ];
});

function sessionTable(sessions) {
  const cells = (part, draw) => sessions[0][part].map(({ name }, i) => [name, (s) => draw(excerpt(s[part][i].text, 80))]);
  return table(sessions, [
    ...cells("key", (text) => h("b", text)), ...cells("values", (text) => text),
    ["Last arrival", (s) => ago(s.arrived)],
    sessions.some((s) => s.closes_by) && ["Closes at record time", (s) => (s.closes_by ? `${moment(s.closes_at)}, by ${s.closes_by}` : "–")],
    sessions[0].times_out_at && ["Times out", (s) => ago(s.times_out_at)],
    ["Partition", (s) => s.partition, "number"],
  ]);
}
