// A queue's jobs, and one job.

import { get, hidden, isQueueAdmin, path, withQuery } from "./api.js";
import { h } from "./dom.js";
import { allPages, downloadButton } from "./download.js";
import { ago, bytes, excerpt, moment, number } from "./format.js";
import { list, listing } from "./lists.js";
import { addJob, allButtons, editJob, jobButtons, jobPath, nextButtons } from "./operations.js";
import { banner, button, card, count, empty, facts, heading, link, picker, pill, search, selection, table, tile } from "./parts.js";
import { describeMark, holdBanner, holder, removers, stateBanner, statePills, switches, troubles } from "./queues.js";
import { settingsCard } from "./settings.js";
import { status, task } from "./tasks.js";

const states = { ready: "Waiting", delayed: "Delayed", running: "Running", retrying: "Retrying", broken: "Broken", done: "Done", cancelled: "Cancelled" };

const keyOf = (job) => `${job.id} ${job.key ?? ""}`;

/** The time that matters most in a job's state. */
const timeOf = (job) => ({ running: job.started_at, ready: job.enqueued_at, delayed: job.run_at, retrying: job.run_at })[job.state] ?? job.finished_at;

export async function jobsPage(page) {
  const base = path`/queues/${page.names[0]}`;
  const { state, text, key, label, handler, reason, from } = page.query;
  const filter = { state, text, key, label, handler, reason };
  const [q, found] = await Promise.all([get(base), list(page, `${base}/jobs`, { ...filter, from }, "jobs")]);
  const isAdmin = isQueueAdmin(q.name);
  const labels = { text: "Id, arguments or error", key: "Key", label: "Label", ...(q.handler ? {} : { handler: "Handler" }) };
  return [
    heading(q.name, statePills(q), isAdmin && [button("Add a job…", () => addJob(q)), switches(q), holder(q)], h("a.button", { href: withQuery("#/events", { queue: q.name }) }, "Live trace")),
    holdBanner([q]), q.held_alone && banner("warn", "Held", describeMark(q.held_alone)), stateBanner(q), troubles(q),
    h("div.tiles", Object.entries(states).map(([name, title]) => tile(title, q.counts[name], {
      href: page.href({ state: name === state ? "" : name, reason: "", from: "" }), current: name === state, tone: { broken: "bad", retrying: "warn" }[name],
    }))),
    state === "broken" && q.counts.broken > 0 && await reasonsCard(page, base, q),
    card({ title: `${states[state] ?? "All"} jobs`, actions: [search(page, labels), jobsDownload(q.name, filter)] },
      reason && banner("info", `Only: ${reason} `, link(page.href({ reason: "", from: "" }), "Show all")),
      selection(page, found.items, keyOf, (picked) => jobButtons(q.name, picked))
        || (isAdmin && found.items.length > 0 && state !== "running" && h("div.actions", { "data-key": "all" }, h("span.muted", "All that match:"), allButtons(q.name, filter))),
      listing(page, found, (jobs) => jobTable(jobs, isAdmin && picker(page, jobs, keyOf)), "No job matches.")),
    settingsCard(q, isAdmin && [nextButtons(q.name), removers(q)]),
  ];
}

async function reasonsCard(page, base, q) {
  const counted = await task(page, "reasons", async function* (task, signal) {
    yield task.items.push(await get(`${base}/tally`, { state: "broken" }, signal));
  }, `${page.changes} ${q.counts.broken}`);
  const [tally] = counted.items;
  const only = (r) => ![hidden, "…"].includes(r.reason) && page.href({ reason: r.reason, from: "" });
  return card({ title: "Broken jobs by reason", beside: tally && h("span.muted", `${number(tally.jobs)} in all`) }, status([counted], "Counting"),
    tally && table(tally.reasons, [
      ["Jobs", (r) => count(r.jobs, only(r)), "number"], ["Reason", (r) => (only(r) ? link(only(r), r.reason) : r.reason === hidden ? hidden : "Other reasons"), "wide"],
    ], "None has an error."));
}

export const jobsDownload = (queue, filter) => downloadButton("jobs", allPages(path`/queues/${queue}/jobs`, filter, "jobs"), (job) => ({
  id: job.id, key: job.key, label: job.label, state: job.state, attempts: job.attempts, enqueued_at: job.enqueued_at, finished_at: job.finished_at, args: argsOf(job, 0, Infinity), error: job.error,
}));

/** @param {any} [ticks] a column of tick boxes */
export const jobTable = (jobs, ticks) => table(jobs, [
  ticks,
  ["Job", (job) => [link(`#${jobPath(job)}`, job.label ?? job.id), job.key && h("div.muted", `key ${excerpt(job.key, 40)}`), job.schedule && h("div.muted", `repeats ${job.schedule}`)], "wide"],
  ["State", (job) => pill(job.blocked ? "blocked" : job.state)],
  ["Arguments", (job) => [h("div.code", argsOf(job, 0, 140)), job.error && h("div.toned.bad", excerpt(job.error, 200))], "wide"],
  ["Attempts", (job) => job.attempts, "number"], ["When", (job) => ago(timeOf(job))],
], "", keyOf);

const argsOf = (job, indent, most) => (job.large ? `${bytes(job.large.bytes)} of arguments` : excerpt(JSON.stringify(job.args ?? {}, null, indent), most));

/** Leads to the jobs that have the key's turn, which in a lock group can be another queue's. */
async function blockedBanner(job) {
  const { queues } = await get("/queues");
  const group = queues.find((q) => q.name === job.queue)?.lock_group;
  const sharing = queues.filter((q) => q.name === job.queue || (group && q.lock_group === group)).map((q) => q.name);
  const query = { key: job.key !== hidden && job.key, state: "running,ready,retrying,delayed" };
  return banner("info", `It waits for an earlier job with its key${group ? `, in any queue of the lock group ${group}` : ""}. See those of `,
    sharing.map((name, i) => [i > 0 && ", ", link(withQuery(path`#/queues/${name}`, query), name)]), ".");
}

export async function jobPage(page) {
  const [queue, id] = page.names;
  const job = await get(path`/queues/${queue}/jobs/${id}`, { key: page.query.key });
  const after = (operation) => ["Delete", "Move"].includes(operation) && (location.hash = path`#/queues/${queue}`);
  const large = job.large && `A large message of ${bytes(job.large.bytes)}, ${job.large.name ? "in the repository" : "which was deleted when the job ended"}.`;
  return [
    heading(job.label ?? job.id, pill(job.blocked ? "blocked" : job.state),
      isQueueAdmin(queue) && [["ready", "delayed", "retrying", "broken"].includes(job.state) && button("Edit…", () => editJob(job)), jobButtons(queue, [job], after)]),
    job.blocked && await blockedBanner(job),
    h("section.card", facts({
      Queue: link(path`#/queues/${queue}`, queue), Id: job.id, Key: job.key, Handler: job.handler, Loader: job.loader, Priority: job.priority, Attempts: job.attempts,
      Worker: job.worker, "Enqueued by": job.enqueued_by, "Runs as": job.as, Repeats: job.schedule,
      Replaces: job.replace && "any earlier job with its id and key", Enqueued: moment(job.enqueued_at),
      Due: job.run_at && moment(job.run_at), Started: job.started_at && moment(job.started_at), Finished: job.finished_at && moment(job.finished_at),
    })),
    card("Arguments", large ? empty(large) : job.args === undefined ? empty("None.") : h("pre", { tabindex: 0 }, argsOf(job, 2, 100_000))),
    job.result !== undefined && card("Result", h("pre", { tabindex: 0 }, JSON.stringify(job.result, null, 2))),
    card("Failed attempts", table(job.failures?.toReversed() ?? [], [
      ["Attempt", (f) => f.attempt], ["When", (f) => ago(f.at)], ["Worker", (f) => f.worker ?? "–"], ["Error", (f) => h("div.code", f.error), "wide"],
    ], "No attempt has failed.")),
  ];
}
