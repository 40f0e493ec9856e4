// Corrections: those that were made, and the preview of one.

import { get, isWorkflowAdmin, numeric, withQuery } from "./api.js";
import { ask, note } from "./dialog.js";
import { h } from "./dom.js";
import { allPages, downloadButton } from "./download.js";
import { ago, excerpt, moment, number, plural } from "./format.js";
import { list, listing } from "./lists.js";
import { banner, button, card, code, count, facts, form, link, pill, table } from "./parts.js";
import { status, streamed, task } from "./tasks.js";
import { batchLink, workflowPage } from "./workflow.js";

const causes = { back_out: "a back-out", rerun: "a rerun", replace: "a replaced file", restate: "late records", conflicts: "conflicts" };

export const causesOf = (c) => c.causes.map((cause) => causes[cause]).join(" and ");

const sum = (c, name) => c.outputs.reduce((rows, output) => rows + output[name], 0);

const names = (files = []) => files.length > 0 && [files.slice(0, 10).map((file) => h("div.code", file)), files.length > 10 && `and ${number(files.length - 10)} more`];

/**
 * The address of a correction's preview.
 * @param {{file: string, batch?: number}|{file: string, version: string}|{rerun: true, batch?: number, since?: string}} wish
 */
export const previewOf = (base, wish) => withQuery(`#${base}/corrections/preview`, wish);

export const correctionsPage = workflowPage("Corrections", async (page, base, w) => {
  const found = await list(page, `${base}/corrections`, { from: page.query.from }, "corrections");
  const rerun = ({ since }) => (location.hash = previewOf(base, { rerun: true, [/^\d+$/.test(since) ? "batch" : "since"]: since }));
  const toRow = (c) => ({
    batch: c.batch, at: c.at, causes: c.causes.join(" "), by: c.by, note: c.note, withdrawn: c.withdrawn?.join("\n"), taken_back: sum(c, "taken_back"), added: sum(c, "added"),
  });
  return [
    isWorkflowAdmin(w.workflow) && h("div.grid",
      card("Back out a file", h("p.muted", "Makes the results what they would be had it never come."),
        form("Preview the back-out", { file: { "aria-label": "File", placeholder: "File", required: true } }, ({ file }) => (location.hash = previewOf(base, { file })))),
      card("Rerun", h("p.muted", "Makes the results what today's reference files, such as prices, would have given. With no start, it covers all batches."),
        form("Preview the rerun", { since: { "aria-label": "From a batch or a time", placeholder: "From a batch or time" } }, rerun))),
    card({ title: "Corrections in the audit", actions: downloadButton("corrections", allPages(`${base}/corrections`, {}, "corrections"), toRow) },
      listing(page, found, (some) => table(some, [
        ["Batch", (c) => batchLink(base, c.batch)], ["When", (c) => [ago(c.at), h("div.muted", moment(c.at))]], ["Cause", (c) => [causesOf(c), names(c.withdrawn)], "text"],
        ["By", (c) => c.by ?? "the workflow"], ["Note", (c) => c.note, "wide"],
        ...[["Taken back", "taken_back"], ["Added", "added"]].map(([title, name]) => [title, (c) => count(sum(c, name), withQuery(`#${base}/rows`, { batch: c.batch })), "number"]),
      ]), "No correction has been made.")),
  ];
});

/** What a correction changes, as the audit and a preview have it. */
export const correctionFacts = (base, c) => [
  facts({
    Cause: causesOf(c), By: c.by, Note: c.note, Withdrawn: names(c.withdrawn), "Now count": names(c.promoted), "Open rejects": c.open_rejects_change !== 0 && signed(c.open_rejects_change),
    "Changes the batches": c.supersedes.length > 0 && [c.supersedes.slice(0, 20).map((s, i) => [i > 0 && ", ", batchLink(base, s.batch)]), c.supersedes.length > 20 && ` and ${number(c.supersedes.length - 20)} more`],
  }),
  c.unheld && banner("warn", `${c.unheld.join(", ")} will be held no longer, so the next batch may count ${c.unheld.length > 1 ? "them" : "it"}. That is not in these figures. `,
    link(`#${base}/rejects`, "Leave out any that should not count")),
  c.outputs.filter((o) => o.not_sent).map((o) => banner("warn", `${o.to} does not get its rows: ${o.not_sent}`)),
  table(c.outputs, [["Output", (o) => code(o.to), "wide"], ["Rows taken back", (o) => count(o.taken_back), "number"], ["Rows added", (o) => count(o.added), "number"]], "No published row changes."),
];

const signed = (n) => (n > 0 ? `+${number(n)}` : number(n));

/** Puts each row that is added after the one that it takes the place of, as far as their other values than figures tell. */
function paired(rows) {
  const labels = (row) => row.filter((text) => !/^-?[\d.]+$/.test(text)).join("\n");
  return [...Map.groupBy(rows, labels).values()].flat();
}

export const previewPage = workflowPage("Corrections", async (page, base) => {
  const { file, version, batch, since } = page.query;
  const found = await task(page, "difference", streamed(`POST ${base}/difference`, { file, version, batch, since }, (line, task) => task.items.push(line.difference)));
  const [c] = found.items;
  const what = version ? `put ${file} in the earlier file's place` : file ? `back out ${file}` : `rerun ${batch ? `from batch ${batch}` : since ? `from ${since}` : "all batches"}`;
  const title = `Preview: ${what}`;
  if (!c) return card(title, status([found], "Running the batches again"), found.error && link(`#${base}/corrections`, "Back to the corrections"));
  if (!c.changed) return card(title, banner("good", "It would change nothing."), link(`#${base}/corrections`, "Back to the corrections"));
  const actions = [button("Preview again", found.restart), button("Make this correction…", () => confirm(base, page.query, what, c), { class: "primary" })];
  const amounts = { "Written before": "before", "Written after": "after", "Open before": "open_before", "Open after": "open_after" };
  return [
    card({ title, beside: pill("nothing is changed yet"), actions }, correctionFacts(base, c)),
    c.totals.length > 0 && card("Control totals", table(c.totals, [
      ["Field", (t) => (t.branch ? `${t.field} in ${t.branch}` : t.field)], ...Object.entries(amounts).map(([label, name]) => [label, (t) => t[name], "number"]),
    ])),
    c.samples?.map((s, i) => card({ title: `Signed rows for ${s.to}`, beside: s.rows.length < c.outputs[i].taken_back + c.outputs[i].added && h("span.muted", "the first 10 of each sign") },
      table(paired(s.rows), [["", (row) => pill(row.at(-1) === "1" ? "added" : "taken back"), "narrow"], ...s.columns.slice(0, -1).map((name, at) => [name, (row) => excerpt(row[at], 80), "text"])]))),
  ];
});

/** The server refuses a correction whose difference is no longer the one that was shown. */
function confirm(base, { file, version, batch }, what, c) {
  const [verb, wish] = version ? ["replace", { file, version }] : file ? ["back-out", { files: [file], batch: Number(batch) || undefined }] : ["rerun", { since_batch: c.since }];
  const make = async ({ note }, send) => {
    const made = await send(`POST ${base}/${verb}`, { ...wish, note, difference: c.difference });
    location.hash = made.changed ? `#${base}/batches/${made.batch}` : `#${base}/corrections`;
    return made.changed ? `Corrected, in batch ${made.batch}.` : "That correction has been made already.";
  };
  ask({
    title: `${what[0].toUpperCase()}${what.slice(1)}?`, danger: true, fields: [{ ...note, required: true }],
    text: `This takes back ${plural(sum(c, "taken_back"), "published row")} and adds ${number(sum(c, "added"))}, as signed rows. New batches wait meanwhile.`,
    answers: { "Make the correction": make }, share: async () => numeric((await get(base)).correcting?.share) || undefined,
  });
}
