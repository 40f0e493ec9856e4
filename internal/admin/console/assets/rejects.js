// Rejects by reason, and what can be done about them.

import { call, get, getPage, isWorkflowAdmin } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { ago, excerpt, number, plural } from "./format.js";
import { banner, button, card, code, count, link, pager, picker, pill, search, table } from "./parts.js";
import { workflowPage } from "./workflow.js";

const note = { name: "note", label: "Note, for the audit" };

const place = (r) => (r.file ? r.file + (r.line ? `:${r.line}` : "") : "an aggregate's row");

const unsettled = (r) => r.state === "open" || r.state === "corrected";

export const rejectsPage = workflowPage("Rejects", async (page, base, w) => {
  const { group, reason, file, batch, branch, settled, from } = page.query;
  const [groups, list, files, { actions }] = await Promise.all([
    get(`${base}/rejects/groups`),
    getPage(`${base}/rejects`, { group, reason, file, batch, branch, settled, from, latest_first: true }, "rejects").catch((error) => ({ rejects: [], error })),
    w.totals.rejected_files > 0 && get(`${base}/rejects/files`, { limit: 20, from: page.query.files_from }),
    get(`${base}/actions`, { limit: 10 }),
  ]);
  if (groups.counting) setTimeout(() => page.left.aborted || page.redraw());
  return [
    files && card("Files that could not be read", h("p.muted", "None of their records count. Every batch tries them again, so put right the file or the workflow."),
      table(files.rejects, [["File", (r) => code(place(r)), "wide"], ["Reason", (r) => r.reason, "wide"]], "None."), pager(page, files.next, "files_from")),
    card({ title: "Open rejects by reason", beside: groups.counting && pill("counting") }, table(groups.groups, [
      ["Rejects", (g) => count(g.rejects, page.href({ group: g.group, from: "" })), "number"],
      ["Reason", (g) => [link(page.href({ group: g.group, from: "" }), g.group), g.example !== g.group && h("div.muted", excerpt(g.example))], "wide"],
      ["Last in", (g) => link(`#${base}/batches/${g.last_batch}`, `batch ${g.last_batch}`)],
      isWorkflowAdmin(w.workflow) && ["", (g) => h("div.actions", settlers(base, { group: g.group }, `all rejects with this reason, ${groups.counting ? "at least" : "now"} ${number(g.rejects)}`))],
    ], "No reject is waiting.", (g) => g.group), groups.others > 0 && h("p.muted", `${plural(groups.others, "more reject")} with other reasons.`)),
    listCard(page, base, w, list),
    actions.length > 0 && card("Latest actions", table(actions, [
      ["When", (a) => ago(a.at)], ["Action", (a) => pill(a.kind)], ["Rejects", (a) => count(a.rejects), "number"], ["By", (a) => a.by ?? "–"], ["Note", (a) => a.note ?? "", "wide"],
    ])),
  ];
});

function listCard(page, base, w, { rejects, next, error }) {
  const { group, settled } = page.query;
  const ids = rejects.filter((r) => unsettled(r) && page.picked.has(r.id)).map((r) => r.id);
  const toggle = link(page.href({ settled: settled ? "" : true, from: "" }), settled ? "Hide the settled ones" : "Show the settled ones too");
  return card({ title: "Records", beside: toggle, actions: search(page, { reason: "Words in the reason", file: "File", batch: "Batch", ...(w.totals.branches && { branch: "Branch" }) }) },
    group && banner("info", `Only: ${group} `, link(page.href({ group: "", from: "" }), "Show all")),
    ids.length > 0 && h("div.actions", h("b", `${ids.length} selected`), settlers(base, { ids }, plural(ids.length, "reject"))),
    error ? banner("bad", error.message) : table(rejects, [
      isWorkflowAdmin(w.workflow) && picker(page, rejects, (r) => r.id),
      ["Where", (r) => [code(place(r)), r.branch && h("div", `branch ${r.branch}`), h("div.muted", r.id)], "wide"],
      ["Record and reason", (r) => [h("div.code", excerpt(r.corrected ?? r.raw)), h("div.muted", excerpt(r.reason))], "wide"],
      ["State", (r) => [pill(r.state), r.replayed_in && h("div", link(`#${base}/batches/${r.replayed_in}`, `in batch ${r.replayed_in}`))]],
      isWorkflowAdmin(w.workflow) && ["", (r) => unsettled(r) && h("div.actions", button("Edit…", () => edit(base, r)))],
    ], next ? "None so far. The next page searches on." : "No reject matches.", (r) => r.id), pager(page, next));
}

async function replay(base, filter) {
  const { rejects, summary } = await call(`POST ${base}/rejects/replay`, filter);
  const again = summary.rejected + (summary.rejected_rows ?? 0);
  return `Replayed ${plural(rejects, "reject")}: ${summary.accepted} accepted, ${summary.duplicates} duplicates, ${summary.filtered} filtered, ${again} rejected again.`;
}

const settlers = (base, filter, which) => [
  button("Replay…", () => ask({
    title: `Replay ${which}?`, text: "Each goes through the workflow again, exactly once. One that fails again is a new reject.", fields: [note],
    answers: { Replay: (values) => replay(base, { ...filter, ...values }) },
  })),
  button("Write off…", () => ask({
    title: `Write off ${which}?`, text: "They will never be counted. This cannot be undone.", fields: [note], danger: true,
    answers: { "Write off": async (values) => `Wrote off ${plural((await call(`POST ${base}/rejects/write-off`, { ...filter, ...values })).rejects, "reject")}.` },
  }), { class: "danger" }),
];

function edit(base, r) {
  const correct = ({ text, note }) => call(`POST ${base}/rejects/correct`, { texts: { [r.id]: text }, note });
  ask({
    title: `Correct ${place(r)}`,
    text: [banner("warn", r.reason), r.raw_base64 && banner("warn", "This record is not UTF-8. Replace each \uFFFD with the letter that it stands for.")],
    fields: [{ name: "text", label: "The record, as its file should have had it", value: r.corrected ?? r.raw, rows: 5, required: true }, note],
    answers: {
      Save: (values) => correct(values).then(() => "Saved. A replay will read the new text."),
      "Save and replay": (values) => correct(values).then(() => replay(base, { ids: [r.id], note: values.note })),
    },
  });
}
