// Rejects by reason, and what can be done about them.

import { call, get, isWorkflowAdmin, withQuery } from "./api.js";
import { ask, askAfter, note } from "./dialog.js";
import { h } from "./dom.js";
import { allPages, downloadButton } from "./download.js";
import { rejectedFilesCard } from "./files.js";
import { ago, excerpt, number, plural } from "./format.js";
import { list, listing } from "./lists.js";
import { banner, button, card, code, count, link, picker, pill, search, selection, table } from "./parts.js";
import { placeLink } from "./records.js";
import { batchLink, workflowPage } from "./workflow.js";

const place = (r) => (r.file ? r.file + (r.line ? `:${r.line}` : "") : "an aggregate's row");

const unsettled = (r) => r.state === "open" || r.state === "corrected";

export const rejectsPage = workflowPage("Rejects", async (page, base, w) => {
  const { id, group, reason, text, file, batch, branch, settled, from, files_from } = page.query;
  const query = { id, group, reason, text, file, batch, branch, settled, latest_first: true };
  const [groups, rejects, files, { actions }] = await Promise.all([
    get(`${base}/rejects/groups`, { brief: !page.kept.counting }), list(page, `${base}/rejects`, { ...query, from }, "rejects"),
    list(page, `${base}/rejects/files`, { limit: 20, from: files_from }, "rejects"), get(`${base}/actions`, { limit: 10 }),
  ]);
  if ((page.kept.counting = groups.counting)) page.soon();
  const only = (g) => page.href({ group: g.group, id: "", from: "" });
  return [
    rejectedFilesCard(page, base, w, files),
    card({ title: "Open rejects by reason", beside: groups.counting ? pill("counting") : h("span.muted", `${number(groups.groups.reduce((sum, g) => sum + g.rejects, groups.others))} in all`) }, table(groups.groups, [
      [groups.counting ? "At least" : "Rejects", (g) => count(g.rejects, only(g)), "number"],
      ["Reason", (g) => [link(only(g), g.group), g.example !== g.group && h("div.muted", excerpt(g.example))], "wide"],
      ["Last in", (g) => batchLink(base, g.last_batch, `batch ${g.last_batch}`)],
      isWorkflowAdmin(w.workflow) && ["", (g) => h("div.actions", settlers(base, { group: g.group }))],
    ], groups.counting ? "Counting…" : "No reject is waiting.", (g) => g.group), groups.others > 0 && h("p.muted", `${plural(groups.others, "more reject")} with other reasons.`)),
    listCard(page, base, w, rejects, query),
    actions.length > 0 && card("Latest actions", table(actions, [
      ["When", (a) => ago(a.at)], ["Action", (a) => pill(a.kind)], ["On", (a) => objectOf(base, a), "text"], ["By", (a) => a.by ?? "–"], ["Note", (a) => a.note ?? "", "wide"],
    ])),
  ];
});

/** Names what an action was done to. */
function objectOf(base, { kind, names = [], rejects, files, batch }) {
  if (kind === "correction") return batchLink(base, batch, `batch ${batch}`);
  if (!rejects) return names.join(", ") || (files && plural(files, "file"));
  const links = names.map((id, i) => [i ? ", " : ": ", link(withQuery(`#${base}/rejects`, { id, settled: true }), id)]);
  return [plural(rejects, "reject"), links, names.length > 0 && rejects > names.length && ", …"];
}

export const rejectsDownload = (base, query) => downloadButton("rejects", allPages(`${base}/rejects`, query, "rejects"),
  ({ id, file, line, batch, branch, state, reason, raw, corrected }) => ({ id, file, line, batch, branch, state, reason, record: raw, corrected }));

/** @param {any} [ticks] a column of tick boxes */
export const rejectTable = (base, w, rejects, ticks) => table(rejects, [
  ticks,
  ["Where", (r) => [r.file ? placeLink(base, r) : place(r), r.branch && h("div", `branch ${r.branch}`), h("div.muted", r.id)], "text"],
  ["Record and reason", (r) => [
    h("div.code", excerpt(r.raw)), h("div.muted", excerpt(r.reason)), r.corrected && h("div", h("span.muted", "Corrected to "), code(excerpt(r.corrected))),
  ], "wide"],
  ["State", (r) => [pill(r.state), r.replayed_in && h("div", batchLink(base, r.replayed_in, `in batch ${r.replayed_in}`))]],
  isWorkflowAdmin(w.workflow) && ["", (r) => unsettled(r) && h("div.actions", button("Edit…", () => edit(base, r)))],
], "", (r) => r.id);

function listCard(page, base, w, found, query) {
  const { id, group, settled } = query;
  const open = found.items.filter(unsettled);
  const toggle = link(page.href({ settled: settled ? "" : true, from: "" }), settled ? "Hide the settled ones" : "Show the settled ones too");
  const labels = { text: "Words in the record", reason: "Words in the reason", file: "File", batch: "Batch", ...(w.totals.branches && { branch: "Branch" }) };
  return card({ title: "Records", beside: toggle, actions: rejectsDownload(base, query) }, search(page, labels),
    (group || id) && banner("info", `Only: ${group ?? id} `, link(page.href({ group: "", id: "", from: "" }), "Show all")),
    selection(page, open, (r) => r.id, (picked) => settlers(base, { ids: picked.map((r) => r.id) })),
    listing(page, found, (rejects) => rejectTable(base, w, rejects, isWorkflowAdmin(w.workflow) && picker(page, open, (r) => r.id)), "No reject matches."));
}

async function replay(base, send, filter) {
  const { rejects, summary } = await send(`POST ${base}/rejects/replay`, filter);
  const again = summary.rejected + (summary.rejected_rows ?? 0);
  return `Replayed ${plural(rejects, "reject")}: ${summary.accepted} accepted, ${summary.duplicates} duplicates, ${summary.filtered} filtered, ${again} rejected again.`;
}

/** The buttons that settle some rejects. Those that a reason picks are counted first, and any that come later are spared. */
function settlers(base, filter) {
  const settler = (verb, question, act) => button(`${verb}…`, () => askAfter("Counting the rejects", async (signal) => {
    const { rejects, through_batch } = filter.ids ? { rejects: filter.ids.length } : await call(`POST ${base}/rejects/write-off`, { ...filter, dry_run: true }, { signal });
    if (!rejects) return { title: "None of those is waiting in a batch that has finished" };
    return {
      ...question, title: `${verb} ${plural(rejects, "reject")}?`, fields: [note],
      text: [filter.group && code(filter.group), h("p", question.text, filter.group && " Any that come after this count are left as they are.")],
      answers: { [verb]: (values, send) => act(send, { ...filter, ...values, through_batch }) },
    };
  }), { class: question.danger && "danger" });
  return [
    settler("Replay", { text: "Each goes through the workflow again, exactly once. One that fails again is a new reject." }, (send, body) => replay(base, send, body)),
    settler("Write off", { text: "They will never be counted. This cannot be undone.", danger: true },
      async (send, body) => `Wrote off ${plural((await send(`POST ${base}/rejects/write-off`, body)).rejects, "reject")}.`),
  ];
}

function edit(base, r) {
  const correct = ({ text, note }, send) => send(`POST ${base}/rejects/correct`, { texts: { [r.id]: text }, note });
  ask({
    title: `Correct ${place(r)}`,
    text: [
      banner("warn", r.reason), r.corrected && h("p", h("span.muted", "It came as "), code(excerpt(r.raw, 1000))),
      r.raw_base64 && banner("warn", "This record is not UTF-8. Replace each \uFFFD with the letter that it stands for."),
    ],
    fields: [{ name: "text", label: "The record, as its file should have had it", value: r.corrected ?? r.raw, rows: 5, required: true }, note],
    answers: {
      Save: (values, send) => correct(values, send).then(() => "Saved. A replay will read the new text."),
      "Save and replay": (values, send) => correct(values, send).then(() => replay(base, send, { ids: [r.id], note: values.note })),
    },
  });
}
