// Files that do not count: those that could not be read, those that are held, and those that never came.

import { get, isWorkflowAdmin, withQuery } from "./api.js";
import { previewOf } from "./corrections.js";
import { ask, note } from "./dialog.js";
import { h } from "./dom.js";
import { allPages, downloadButton } from "./download.js";
import { excerpt, number, plural } from "./format.js";
import { listing } from "./lists.js";
import { button, card, code, link, pager, pill, table } from "./parts.js";
import { fileLink } from "./records.js";
import { batchLink, workflowPage } from "./workflow.js";

const stateOf = (f) => ({ released: "released", left_out: "left out" })[f.hold?.verdict] ?? (f.hold ? "held" : "unreadable");

/** A held file's reason goes on with settings, in place of which there are buttons here. */
const reasonOf = (f) => (f.hold ? f.reason.replace(/(?<=billed twice\.) .*/s, "") : f.reason);

export const rejectedFileTable = (base, w, files) => table(files, [
  ["File", (f) => code(f.file + (f.line ? `:${f.line}` : "")), "text"], ["State", (f) => pill(stateOf(f))],
  ["Reason, and the ways on", (f) => h("div.stack.tight", reasonOf(f), waysOn(base, w, f)), "wide"],
], "", (f) => f.file);

export const rejectedFilesCard = (page, base, w, files) => (files.items.length > 0 || page.query.files_from) && card(
  { title: "Files that do not count", actions: downloadButton("rejected-files", allPages(`${base}/rejects/files`, {}, "rejects"), (f) => ({ file: f.file, line: f.line, state: stateOf(f), reason: f.reason })) },
  listing(page, files, (some) => rejectedFileTable(base, w, some), "", "files_from"));

function waysOn(base, w, f) {
  if (!f.hold) {
    return h("div", f.bad_rows > 0 && [link(withQuery(`#${base}/rejects/rows`, { file: f.file }), `See its ${plural(f.bad_rows, "bad row")}`), ". "],
      h("span.muted", "Mend the file, or the workflow, and it is tried again."));
  }
  const { earlier, batch, verdict } = f.hold;
  const judge = (label, verb, question, past) => button(`${label}…`, () => ask({
    ...question, fields: [note],
    answers: { [label]: (values, send) => send(`POST ${base}/rejects/files/${verb}`, { file: f.file, version: f.version, ...values }).then(() => `${f.file} ${past}.`) },
  }));
  return [
    h("div", "The earlier file is ", fileLink(base, earlier), batch && [", of ", batchLink(base, batch, `batch ${batch}`)], "."),
    isWorkflowAdmin(w.workflow) && verdict !== "released" && h("div.actions.start",
      h("a.button", { href: previewOf(base, { file: f.file, version: f.version }) }, "Put it in the earlier one's place…"),
      judge("Count it too", "release", {
        title: `Count ${f.file} too?`, danger: true, text: `All its records count, beside those of ${earlier}. Any that are in both, and that no dedup step drops, are billed twice.`,
      }, "is released, and the next batch reads it"),
      !verdict && judge("Leave it out", "leave-out", {
        title: `Leave ${f.file} out?`, text: "It stays unread, and raises no more warning. If it changes again, it is looked at anew.",
      }, "is left out")),
  ];
}

export const badRowsPage = workflowPage("Rejects", async (page, base) => {
  const perPage = 100;
  const [{ file }, from] = [page.query, Number(page.query.from) || 0];
  const { count, rows } = await get(`${base}/rejects/files/rows`, { file });
  return card({ title: `${plural(count, "bad row")} of ${file}`, actions: downloadButton("bad-rows", () => rows, (r) => ({ line: r.line, reason: r.reason, record: r.raw })) },
    h("p.muted", "They are over collect.max_bad_rows, so no record of the file counts. Mend them, or raise that limit to have them as rejects.",
      count > rows.length && ` The first ${number(rows.length)} are kept.`),
    table(rows.slice(from, from + perPage), [["Line", (r) => r.line, "number"], ["Record", (r) => h("div.code", excerpt(r.raw)), "wide"], ["Reason", (r) => r.reason, "wide"]], "There are no more."),
    pager(page, from + perPage < rows.length && from + perPage));
});

export function gapsCard(base, w) {
  const numbers = (g) => (g.first === g.last ? `${g.first}` : `${g.first} to ${g.last}`);
  const acknowledge = (g) => ask({
    title: `Acknowledge that ${numbers(g)}${g.series ? ` of ${g.series}` : ""} will not come?`, fields: [note],
    text: "The gap leaves the warnings, and the audit keeps your note. If such a file comes after all, it counts.",
    answers: { Acknowledge: async (values, send) => `Acknowledged ${plural((await send(`POST ${base}/gaps/acknowledge`, { ...g, ...values })).numbers, "missing file")}.` },
  });
  const { gaps, gap_count } = w.totals;
  return gaps.length > 0 && card("Missing from the sequence", h("p.muted", "A gap closes when its files come.", gap_count > gaps.length && ` These are the first ${gaps.length} of ${number(gap_count)}.`),
    table(gaps, [
      ["Numbers", numbers], ["Series", (g) => g.series ?? "–", "text"], ["Shown by", (g) => batchLink(base, g.batch, `batch ${g.batch}`)],
      isWorkflowAdmin(w.workflow) && ["", (g) => h("div.actions", button("Acknowledge…", () => acknowledge(g)))],
    ], "", (g) => `${g.series} ${g.first}`));
}
