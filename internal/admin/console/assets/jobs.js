// A queue's jobs, and one job.

import { get, getPage, isQueueAdmin, path, withQuery } from "./api.js";
import { h } from "./dom.js";
import { ago, bytes, excerpt, moment } from "./format.js";
import { addJob, editJob, jobPath, nextButtons, operationButtons } from "./operations.js";
import { banner, button, card, empty, facts, heading, link, pager, picker, pill, search, table, tile } from "./parts.js";
import { describeMark, holdBanner, holder, removers, statePills, switches, troubles } from "./queues.js";
import { settingsCard } from "./settings.js";

const states = { ready: "Waiting", delayed: "Delayed", running: "Running", retrying: "Retrying", broken: "Broken", done: "Done", cancelled: "Cancelled" };

const keyOf = (job) => `${job.id} ${job.key ?? ""}`;

/** The time that matters most in a job's state. */
const timeOf = (job) => ({ running: job.started_at, ready: job.enqueued_at, delayed: job.run_at, retrying: job.run_at })[job.state] ?? job.finished_at;

export async function jobsPage(page) {
  const base = path`/queues/${page.names[0]}`;
  const { state, text, key, label, handler, from } = page.query;
  const filter = { state, text, key, label, handler };
  const [q, { jobs, next, error }] = await Promise.all([get(base), getPage(`${base}/jobs`, { ...filter, from }, "jobs").catch((error) => ({ jobs: [], error }))]);
  const isAdmin = isQueueAdmin(q.name);
  const picked = jobs.filter((job) => page.picked.has(keyOf(job)));
  return [
    heading(q.name, statePills(q), isAdmin && [button("Add a job…", () => addJob(q)), switches(q), holder(q)], h("a.button", { href: withQuery("#/events", { queue: q.name }) }, "Live trace")),
    holdBanner([q]), q.held_alone && banner("warn", "Held", describeMark(q.held_alone)),
    q.because && banner(q.state === "No handler" ? "bad" : "warn", q.state, describeMark(q.because)), q.missing && banner("bad", `The counts are short: ${q.missing}`),
    troubles(q),
    h("div.tiles", Object.entries(states).map(([name, title]) => tile(title, q.counts[name], {
      href: page.href({ state: name === state ? "" : name, from: "" }), current: name === state, tone: { broken: "bad", retrying: "warn" }[name],
    }))),
    card({ title: `${states[state] ?? "All"} jobs`, actions: search(page, { text: "Id, arguments or error", key: "Key", label: "Label", ...(q.handler ? {} : { handler: "Handler" }) }) },
      isAdmin && jobs.length > 0 && state !== "running" && h("div.actions", h("span.muted", picked.length ? `${picked.length} selected:` : "All that match:"),
        operationButtons(q.name, picked.length ? { jobs: picked } : { filter })),
      error ? banner("bad", error.message) : table(jobs, [
        isAdmin && picker(page, jobs, keyOf),
        ["Job", (job) => [link(`#${jobPath(job)}`, job.label ?? job.id), job.key && h("div.muted", `key ${excerpt(job.key, 40)}`), job.schedule && h("div.muted", `repeats ${job.schedule}`)]],
        ["State", (job) => pill(job.blocked ? "blocked" : job.state)],
        ["Arguments", (job) => [h("div.code", argsOf(job, 0, 140)), job.error && h("div.toned.bad", excerpt(job.error, 200))], "wide"],
        ["Attempts", (job) => job.attempts, "number"], ["When", (job) => ago(timeOf(job))],
      ], next ? "None so far. The next page searches on." : "No job matches.", keyOf), pager(page, next)),
    settingsCard(q, isAdmin && [nextButtons(q.name), removers(q)]),
  ];
}

const argsOf = (job, indent, most) => (job.large ? `${bytes(job.large.bytes)} of arguments` : excerpt(JSON.stringify(job.args ?? {}, null, indent), most));

export async function jobPage(page) {
  const [queue, id] = page.names;
  const job = await get(path`/queues/${queue}/jobs/${id}`, { key: page.query.key });
  const after = (operation) => ["Delete", "Move"].includes(operation) && (location.hash = path`#/queues/${queue}`);
  return [
    heading(job.label ?? job.id, pill(job.state),
      isQueueAdmin(queue) && [["ready", "delayed", "retrying", "broken"].includes(job.state) && button("Edit…", () => editJob(job)), operationButtons(queue, { jobs: [job], after })]),
    job.blocked && banner("info", "It waits for an earlier job with its key."),
    h("section.card", facts({
      Queue: link(path`#/queues/${queue}`, queue), Id: job.id, Key: job.key, Handler: job.handler, Loader: job.loader, Priority: job.priority, Attempts: job.attempts,
      Worker: job.worker, "Enqueued by": job.enqueued_by, "Runs as": job.as, Repeats: job.schedule,
      Replaces: job.replace && "any earlier job with its id and key", Enqueued: moment(job.enqueued_at),
      Due: job.run_at && moment(job.run_at), Started: job.started_at && moment(job.started_at), Finished: job.finished_at && moment(job.finished_at),
    })),
    card("Arguments", job.large ? empty(`A large message of ${bytes(job.large.bytes)}, in the repository.`) : h("pre", { tabindex: 0 }, argsOf(job, 2, 100_000))),
    job.result !== undefined && card("Result", h("pre", { tabindex: 0 }, JSON.stringify(job.result, null, 2))),
    card("Failed attempts", table(job.failures?.toReversed() ?? [], [
      ["Attempt", (f) => f.attempt], ["When", (f) => ago(f.at)], ["Worker", (f) => f.worker ?? "–"], ["Error", (f) => h("div.code", f.error), "wide"],
    ], "No attempt has failed.")),
  ];
}
