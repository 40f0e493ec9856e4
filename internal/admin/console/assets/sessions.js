// Open sessions and windows, and the rows that they would give.

import { get, hidden, isWorkflowAdmin } from "./api.js";
import { fedBy, flush } from "./closing.js";
import { h } from "./dom.js";
import { allPages, byName, downloadButton } from "./download.js";
import { ago, excerpt, moment } from "./format.js";
import { list, listing } from "./lists.js";
import { banner, button, card, cellColumns, search, table } from "./parts.js";
import { workflowPage } from "./workflow.js";

export const sessionsPage = workflowPage("Sessions", async (page, base, w) => {
  const { text, from } = page.query;
  const found = await list(page, `${base}/sessions`, { text, from }, "sessions");
  return card({ title: "Open sessions and windows", actions: [search(page, { text: "Any value" }, "Find"), sessionsDownload(base, text)] },
    listing(page, found, (sessions) => sessionTables(base, w, sessions), text ? "Nothing that is open has that value." : "Nothing is open."));
});

export const sessionsDownload = (base, text) => downloadButton("sessions", allPages(`${base}/sessions`, { text }, "sessions"), (s) => [
  ...byName(s.key), ...byName(s.values), ["aggregate", s.aggregate], ["branch", s.branch], ["last_arrival", s.arrived],
]);

export function sessionTables(base, w, sessions) {
  const groups = [...Map.groupBy(sessions, (s) => s.aggregate)].sort(([a], [b]) => a - b);
  return groups.map(([n, some]) => [
    (groups.length > 1 || n > 1 || some[0].branch) && h("h3", some[0].branch ? `Branch ${some[0].branch}` : `Aggregate ${n}`),
    table(some, [
      ...some[0].key.map(({ name }, i) => [name, (s) => h("b", excerpt(s.key[i].text, 80)), "text"]), ...cellColumns(some[0].values, (s) => s.values),
      ["Last arrival", (s) => ago(s.arrived)],
      some.some((s) => s.closes_at) && ["Closes at record time", (s) => (s.closes_at ? `${moment(s.closes_at)}, by ${s.closes_by}` : "–")],
      some[0].times_out_at && ["Times out", (s) => ago(s.times_out_at)],
      isWorkflowAdmin(w.workflow) && some[0].key.length > 0 && ["", (s) =>
        h("div.actions", button("Flush key…", () => flush(base, w, { key: s.key.map((cell) => cell.text), branch: s.branch })))],
    ]),
  ]);
}

/**
 * The work of a task that finds what closing now would give for some sessions that mention a text: for their own keys, and for
 * those that they have in later aggregates. A field of a key that is just that text stands for the whole key.
 */
export const soFar = (base, w, sessions, text) => async function* (task, signal) {
  const mostPreviews = 10;
  const conditionsOf = (s, by) => {
    const shown = [...s.key, ...s.values].filter((cell) => by.includes(cell.name) && cell.text !== hidden);
    const same = shown.filter((cell) => cell.text.toLowerCase() === text.toLowerCase());
    return (same.length ? same.slice(0, 1) : shown).map((cell) => `${cell.name}=${cell.text}`);
  };
  const wanted = sessions.flatMap((s) => [...fedBy(w, s).map((box) => box.by ?? []), s.key.map((cell) => cell.name)].map((by) => conditionsOf(s, by)));
  const all = [...new Map(wanted.filter((where) => where.length).map((where) => [where.join("\n"), where])).values()];
  const lacksField = (error) => (error.status === 400 ? { rows: [], rejects: [] } : Promise.reject(error)); // no output has it
  const seen = new Set();
  Object.assign(task, { rejects: [], cut: all.length > mostPreviews });
  for (const [i, where] of all.slice(0, mostPreviews).entries()) {
    const { rows, rejects } = await get(`${base}/preview`, { where }, signal).catch(lacksField);
    const fresh = (item) => !seen.has(JSON.stringify(item));
    task.items.push(...rows.filter(fresh));
    task.rejects.push(...rejects.filter(fresh));
    for (const item of [...rows, ...rejects]) seen.add(JSON.stringify(item));
    yield (task.share = (i + 1) / all.length);
  }
};

/** Shows what soFar has found. */
export const soFarTables = ({ items, rejects = [], cut }) => [
  h("p.muted", "What closing now would give, through all prices and later steps. Nothing is closed."),
  cut && banner("warn", "These are of the first 10 keys that match. Search for one of them to see all of its own."),
  rejects.slice(0, 5).map((r) => banner("warn", `A row${r.branch ? ` of ${r.branch}` : ""} would be rejected: ${r.reason}`)),
  [...Map.groupBy(items, (row) => row.route ?? row.branch ?? "")].map(([name, rows]) => [name && h("h3", name), table(rows, cellColumns(rows[0].cells, (row) => row.cells))]),
];

export const soFarDownload = ({ items }) => downloadButton("so-far", () => items, (row) => [...byName(row.cells), ["output", row.route ?? row.branch]]);
