// The table of queues, and what can be done to a queue.

import { call, get, isAdminEverywhere, isQueueAdmin, path, withQuery } from "./api.js";
import { ask, perform } from "./dialog.js";
import { h } from "./dom.js";
import { ago, durations, plural } from "./format.js";
import { banner, button, count, heading, link, pill, table } from "./parts.js";

export const reason = { name: "reason", label: "Reason, shown with the state" };

/** Says who set something, when and why. */
export const describeMark = (mark) => [mark.by && [` by ${mark.by}, `, ago(mark.at)], mark.reason ? `: ${mark.reason}` : "."];

export const holdBanner = ([first]) => first?.held && banner("warn", "All queues are held for maintenance", describeMark(first.held));

/** What fails on the way into a queue, or out to its logs. */
export const troubles = (q) => [
  q.intake_error && banner("bad", `Jobs for ${q.name} cannot be taken in: ${q.intake_error}`),
  q.logs?.map((l) => l.trouble && banner("bad", `The ${l.log} log of ${q.name} has ${plural(l.lines, "line")} waiting: ${l.trouble}`)),
];

export const statePills = (q) => [pill(q.state), q.held_alone && [" ", pill("held")]];

export function queueTable(queues, withSettings) {
  const counted = (title, state, tone) => [title, (q) => count(q.counts[state], withQuery(path`#/queues/${q.name}`, { state }), tone), "number"];
  return [
    queues.filter((q) => q.missing).map((q) => banner("bad", `The counts of ${q.name} are short: ${q.missing}`)),
    queues.map(troubles),
    table(queues, [
      ["Queue", (q) => [link(path`#/queues/${q.name}`, h("b", q.name)), withSettings && h("div.muted", q.topic)]],
      ["State", (q) => statePills(q)],
      counted("Waiting", "ready"), counted("Delayed", "delayed"), counted("Running", "running"), counted("Retrying", "retrying", "warn"),
      counted("Broken", "broken", "bad"), counted("Done", "done"),
      ...(withSettings ? [
        ["Threads", (q) => q.threads, "number"],
        ["Retry policy", (q) => [plural(q.max_attempts, "attempt"), h("div.muted", durations(q.backoff))]],
        ["Throttle", (q) => [q.rate ?? (!q.rate_per_key && "–"), q.rate_per_key && h("div", `${q.rate_per_key} a key`)]],
        queues.some((q) => isQueueAdmin(q.name)) && ["", (q) => isQueueAdmin(q.name) && h("div.actions", switches(q)[0])],
      ] : []),
    ], "No node runs queues.", (q) => q.name),
  ];
}

/** The buttons that change a queue's state, the most usual first. */
export function switches(q) {
  const change = (verb, body) => call(path`POST /queues/${q.name}/${verb}`, body).then(() => `${q.name} is ${verb}d.`);
  const stop = (verb, text) => button(`${verb}…`, () => ask({
    title: `${verb} ${q.name}?`, text, fields: [reason], answers: { [verb]: (values) => change(verb.toLowerCase(), values) },
  }));
  const start = (verb) => button(verb, () => perform(() => change(verb.toLowerCase())));
  if (q.state === "Disabled") return [start("Enable")];
  return [
    q.state === "Paused" ? start("Resume") : stop("Pause", "It starts no more jobs. Running jobs finish, and new ones are still taken."),
    stop("Disable", "As a pause, and its schedules let their ticks pass."),
  ];
}

/** The buttons that delete a queue's jobs, or the queue. */
export function removers(q) {
  const n = q.counts;
  const remove = (verb, text, states) => button(`${verb}…`, () => ask({
    title: `${verb} ${verb === "Purge" ? "" : "of "}${q.name}?`, text: `${text} This cannot be undone.`, danger: true,
    answers: { [verb]: async () => `Deleted ${plural((await call(path`DELETE /queues/${q.name}/jobs?state=${states}`)).changed, "job")}.` },
  }), { class: "danger" });
  const drop = async () => {
    await call(path`DELETE /queues/${q.name}`);
    location.hash = "#/queues";
    return `${q.name} is deleted.`;
  };
  return [
    remove("Purge", `This deletes all waiting and broken jobs, now ${n.ready + n.delayed + n.retrying + n.broken}.`, "ready,delayed,retrying,broken"),
    remove("Clear log", `This deletes the history of ${plural(n.done + n.cancelled, "job")}, whose ids can then be used again.`, "done,cancelled"),
    (q.created || q.state === "Disabled") && button("Delete queue…", () => ask({
      title: `Delete ${q.name}?`, text: "Its topics and history go for good. It must have no other jobs.", danger: true, answers: { Delete: drop },
    }), { class: "danger" }),
  ];
}

const create = () => ask({
  title: "Create a queue",
  fields: [{ name: "name", label: "Name", required: true }, { name: "settings", label: "Settings, as in the queue file", rows: 5, value: "handler: \nthreads: 10\nmax_attempts: 3" }],
  answers: { Create: ({ name, settings }) => call(path`PUT /queues/${name.trim()}`, settings).then(() => `${name} is created.`) },
});

const whatAHoldDoes = "New jobs are parked and no delayed job becomes due. Jobs that are ready still run.";

/** The button that holds one queue, or releases it. */
export function holder(q) {
  const address = path`/queues/${q.name}/hold`;
  const released = `${q.name} is released${q.held ? ", but the hold of all queues still applies to it" : ""}.`;
  if (q.held_alone) return button("Release", () => perform(() => call(`DELETE ${address}`).then(() => released)));
  return button("Hold…", () => ask({
    title: `Hold ${q.name}?`, text: whatAHoldDoes, fields: [reason],
    answers: { Hold: (values) => call(`PUT ${address}`, values).then(() => `${q.name} is held.`) },
  }));
}

const hold = () => ask({
  title: "Hold all queues?", text: whatAHoldDoes, fields: [reason],
  answers: { Hold: (values) => call("PUT /hold", values).then(() => "The queues are held.") },
});

const release = (queues) => perform(async () => {
  await call("DELETE /hold");
  const held = queues.filter((q) => q.held_alone).map((q) => q.name);
  return `The queues are released${held.length ? `, except those with a hold of their own: ${held.join(", ")}` : ""}.`;
});

export async function queuesPage() {
  const { queues } = await get("/queues");
  return [
    heading("Queues", null, isAdminEverywhere() && queues.length > 0 && [queues[0].held ? button("Release the hold", () => release(queues)) : button("Hold all…", hold), button("Create a queue…", create)]),
    holdBanner(queues), h("section.card", queueTable(queues, true)),
  ];
}
