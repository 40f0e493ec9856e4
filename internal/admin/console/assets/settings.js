// A queue's settings, and the history of who changed what.

import { get, isAdminEverywhere, isQueueAdmin, path } from "./api.js";
import { ask, changedValues } from "./dialog.js";
import { h } from "./dom.js";
import { ago, durations, moment, plural } from "./format.js";
import { button, card, code, facts, heading, link, pager, table } from "./parts.js";

const spell = (value) => (typeof value === "string" ? value : JSON.stringify(value));

const given = (q) => Object.entries(q.given ?? {}).map(([key, value]) => `${key}: ${spell(value)}`).join("\n");

const givenTitle = (q) => (q.created ? "Its settings, as given" : "In place of the file's");

/** @param {any} more the buttons that follow those for the settings */
export const settingsCard = (q, more) => card(
  {
    title: "Settings", beside: link(path`#/queues/${q.name}/changes`, "History"),
    actions: isQueueAdmin(q.name) && [button("Edit settings…", () => edit(q)), button("Other settings…", () => editAsText(q)), more],
  },
  facts({
    Topic: q.topic, Partitions: q.partitions, Handler: q.handler, "Threads a worker": q.threads, "Node type": q.node_type,
    "Retry policy": `${plural(q.max_attempts, "attempt")}, ${durations(q.backoff)}`, Timeout: durations(q.timeout), Throttle: q.rate ?? "none",
    "Throttle a key": q.rate_per_key, "Lock group": q.lock_group, [givenTitle(q)]: q.given && code(given(q)),
  }));

function fieldsOf(q) {
  const [initial, max] = durations(q.backoff).split(" to ");
  return [
    q.created && q.handler && isAdminEverywhere() && { name: "handler", label: "Handler", value: q.handler, half: false },
    { name: "threads", label: "Threads a worker", value: q.threads, type: "number" },
    { name: "max_attempts", label: "Attempts", value: q.max_attempts, type: "number" },
    { name: "initial", label: "First backoff", value: initial }, { name: "max", label: "Longest backoff", value: max },
    { name: "rate", label: "Throttle", value: q.rate, placeholder: "such as 50/s" },
    { name: "rate_per_key", label: "Throttle a key", value: q.rate_per_key, placeholder: "such as 10/m" },
    { name: "timeout", label: "Timeout", value: durations(q.timeout) },
  ].filter(Boolean).map((field) => ({ half: true, ...field }));
}

const fallback = (q) => (q.created ? "its default" : "the file's value");

function edit(q) {
  const fields = fieldsOf(q);
  const save = async (values, send) => {
    const changed = changedValues(fields, values);
    if (!Object.keys(changed).length) return "Nothing is changed.";
    const { initial, max, ...others } = changed;
    const settings = Object.fromEntries(Object.entries(others).map(([name, text]) => [name, text && !isNaN(text) && name !== "handler" ? Number(text) : text || null]));
    if (initial !== undefined || max !== undefined) { // the two are one setting
      const ends = ["initial", "max"].map((name) => [name, values[name].trim()]).filter(([, text]) => text);
      settings.backoff = ends.length ? Object.fromEntries(ends) : null;
    }
    await send(path`PATCH /queues/${q.name}`, settings);
    const now = fieldsOf(await get(path`/queues/${q.name}`)).filter((field) => field.name in changed);
    return `${q.name} now has: ${now.map((field) => `${field.label.toLowerCase()} ${field.value ?? "none"}`).join(", ")}.`;
  };
  ask({ title: `Edit the settings of ${q.name}`, text: `A field that you empty goes back to ${fallback(q)}.`, fields, answers: { Save: save } });
}

const editAsText = (q) => ask({
  title: `Change ${q.name}`,
  text: [q.given && facts({ [givenTitle(q)]: code(given(q)) }), `Settings that you leave out stay as they are, and null takes one back to ${fallback(q)}.`],
  fields: [{ name: "settings", label: "Settings to change, as in the queue file", rows: 4, required: true, placeholder: "pause_after: 20\nhistory: 30d" }],
  answers: { Save: ({ settings }, send) => send(path`PATCH /queues/${q.name}`, settings).then(() => `${q.name} has those settings.`) },
});

const pastTenses = { add: "Added", edit: "Edited", hold: "Held", drop: "Deleted", transfer: "Transferred" };

const pastOf = (action) => pastTenses[action] ?? `${action[0].toUpperCase()}${action.slice(1)}${action.endsWith("e") ? "d" : "ed"}`;

const side = (value) => (value === undefined ? h("span.muted", "not set") : code(spell(value)));

/** A page of changes, which come the latest first. */
export function changesTable(page, changes) {
  const from = Number(page.query.from) || 0;
  const next = from + 50;
  return [
    table(changes.slice(from, next), [
      ["When", (c) => [ago(c.at), h("div.muted", moment(c.at))]], ["By", (c) => c.by],
      ["What", (c) => `${pastOf(c.action)} ${c.schedule ? `schedule ${c.schedule}` : c.queue ? "the queue" : "all queues"}`],
      ["Details", (c) => [c.reason, c.settings?.map((s) => h("div", `${s.key}: `, side(s.from), " → ", side(s.to)))], "wide"],
    ], "Nobody has changed anything, other than in the queue file."),
    pager(page, next < changes.length && next),
  ];
}

export async function changesPage(page) {
  const [queue] = page.names;
  const { changes } = await get(path`/queues/${queue}/changes`);
  return [heading(`History of ${queue}`, null, h("a.button", { href: path`#/queues/${queue}` }, "Back to the queue")), h("section.card", changesTable(page, changes))];
}
