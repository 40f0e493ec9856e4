// The table of queues, and what can be done to a queue.

import { get, isAdminEverywhere, isQueueAdmin, path, withQuery } from "./api.js";
import { actButton, ask } from "./dialog.js";
import { h } from "./dom.js";
import { ago, durations, plural } from "./format.js";
import { askForAll } from "./operations.js";
import { banner, button, count, heading, link, pill, problem, table } from "./parts.js";

export const reason = { name: "reason", label: "Reason, shown with the state" };

/** Says who set something, when and why. */
export const describeMark = (mark) => [mark.by && [` by ${mark.by}, `, ago(mark.at)], mark.reason ? `: ${mark.reason}` : "."];

export const holdBanner = ([first]) => first?.held && banner("warn", "All queues are held for maintenance", describeMark(first.held));

const queueLink = (q) => link(path`#/queues/${q.name}`, `See ${q.name}`);

/** What keeps a queue from answering, and what fails on the way into it or out to its logs. */
export const troubles = (q) => [
  q.missing && problem("bad", `The counts of ${q.name} are short: ${q.missing}`, "If a worker has died, another takes over within half a minute.", link("#/nodes", "See the nodes")),
  q.intake_error && problem("bad", `Jobs for ${q.name} cannot be taken in: ${q.intake_error}`, "They wait in the outbox or on SQS. Check its address in the queue file.", queueLink(q)),
  q.logs?.map((l) => l.trouble && problem("bad", `The ${l.log} log of ${q.name} has ${plural(l.lines, "line")} waiting: ${l.trouble}`, "They are written once its destination takes them.", queueLink(q))),
];

export const stateBanner = (q) => q.because && (q.state === "No handler"
  ? problem("bad", [q.state, describeMark(q.because)], "Start a node that has the handler, or give the queue another in its settings.", link("#/nodes", "See the nodes"))
  : banner("warn", q.state, describeMark(q.because)));

export const statePills = (q) => [pill(q.state), q.held_alone && [" ", pill("held")]];

export function queueTable(queues, withSettings) {
  const counted = (title, state, tone) => [title, (q) => count(q.counts[state], withQuery(path`#/queues/${q.name}`, { state }), tone), "number"];
  return [
    queues.map(troubles),
    table(queues, [
      ["Queue", (q) => [link(path`#/queues/${q.name}`, h("b", q.name)), withSettings && h("div.muted", q.topic)], "text"],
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
  const change = (verb) => (body, send) => send(path`POST /queues/${q.name}/${verb}`, body).then(() => `${q.name} is ${verb}d.`);
  const stop = (verb, text) => button(`${verb}…`, () => ask({
    title: `${verb} ${q.name}?`, text, fields: [reason], answers: { [verb]: change(verb.toLowerCase()) },
  }));
  const start = (verb) => actButton(verb, `${verb} ${q.name}`, change(verb.toLowerCase()));
  if (q.state === "Disabled") return [start("Enable")];
  return [
    q.state === "Paused" ? start("Resume") : stop("Pause", "It starts no more jobs. Running jobs finish, and new ones are still taken."),
    stop("Disable", "As a pause, and its schedules let their ticks pass."),
  ];
}

/** The buttons that delete a queue's jobs, or the queue. */
export function removers(q) {
  const remove = (label, warning, state) => button(`${label}…`, () => askForAll(q.name, "Delete", { state }, warning), { class: "danger" });
  const drop = async (_, send) => {
    await send(path`DELETE /queues/${q.name}`);
    location.hash = "#/queues";
    return `${q.name} is deleted.`;
  };
  return [
    remove("Purge", `Those are all waiting and broken jobs of ${q.name}.`, "ready,delayed,retrying,broken"),
    remove("Clear log", `Those are the history of ${q.name}. Their ids can then be used again.`, "done,cancelled"),
    (q.created || q.state === "Disabled") && button("Delete queue…", () => ask({
      title: `Delete ${q.name}?`, text: "Its topics and history go for good. It must have no other jobs.", danger: true, answers: { Delete: drop },
    }), { class: "danger" }),
  ];
}

const create = () => ask({
  title: "Create a queue",
  fields: [{ name: "name", label: "Name", required: true }, { name: "settings", label: "Settings, as in the queue file", rows: 5, value: "handler: \nthreads: 10\nmax_attempts: 3" }],
  answers: { Create: ({ name, settings }, send) => send(path`PUT /queues/${name.trim()}`, settings).then(() => `${name} is created.`) },
});

const whatAHoldDoes = "New jobs are parked and no delayed job becomes due. Jobs that are ready still run.";

/** The button that holds one queue, or releases it. */
export function holder(q) {
  const address = path`/queues/${q.name}/hold`;
  const released = `${q.name} is released${q.held ? ", but the hold of all queues still applies to it" : ""}.`;
  if (q.held_alone) return actButton("Release", `Release ${q.name}`, (_, send) => send(`DELETE ${address}`).then(() => released));
  return button("Hold…", () => ask({
    title: `Hold ${q.name}?`, text: whatAHoldDoes, fields: [reason],
    answers: { Hold: (values, send) => send(`PUT ${address}`, values).then(() => `${q.name} is held.`) },
  }));
}

const hold = () => ask({
  title: "Hold all queues?", text: whatAHoldDoes, fields: [reason],
  answers: { Hold: (values, send) => send("PUT /hold", values).then(() => "The queues are held.") },
});

const release = (queues) => actButton("Release the hold", "Release the hold", async (_, send) => {
  await send("DELETE /hold");
  const held = queues.filter((q) => q.held_alone).map((q) => q.name);
  return `The queues are released${held.length ? `, except those with a hold of their own: ${held.join(", ")}` : ""}.`;
});

export async function queuesPage() {
  const { queues } = await get("/queues");
  return [
    heading("Queues", null, isAdminEverywhere() && queues.length > 0 && [queues[0].held ? release(queues) : button("Hold all…", hold), button("Create a queue…", create)]),
    holdBanner(queues), h("section.card", queueTable(queues, true)),
  ];
}
