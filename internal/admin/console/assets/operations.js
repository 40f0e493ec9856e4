// What can be done to jobs.

import { get, hidden, isQueueAdmin, open, parse, path, withQuery } from "./api.js";
import { actButton, ask, askAfter, changedValues } from "./dialog.js";
import { h } from "./dom.js";
import { excerpt, plural } from "./format.js";
import { button } from "./parts.js";

const waiting = ["ready", "delayed", "retrying"];

/**
 * Each has the states that it applies to, and what to say before and after it.
 * One that leaves a job in such a state would apply to it again, and so is only for the job as it was shown.
 */
const operations = {
  Retry: { verb: "retry", states: ["retrying", "broken"], past: "Retried", text: "A broken job gets its attempts again, and a backoff ends.", repeats: true },
  "Run now": { verb: "run", states: [...waiting, "broken"], past: "Hurried", text: "Jobs start whatever their time, a pause, a hold, the calendar or the rate.", repeats: true },
  Move: { verb: "move", states: [...waiting, "broken"], past: "Moved", text: "Jobs keep their order, and must suit the other queue." },
  Cancel: { verb: "cancel", states: waiting, past: "Cancelled", text: "A cancelled job never runs, and stays in the history.", danger: true },
  Delete: { verb: "delete", states: [...waiting, "broken", "done", "cancelled"], past: "Deleted", text: "This cannot be undone.", danger: true },
};

/** A job's path, in the API and in the console, with any verb and query. */
export const jobPath = (job, verb = "", query = {}) =>
  withQuery(path`/queues/${job.queue}/jobs/${job.id}` + verb, { key: job.key !== hidden && job.key, ...query });

const routeOf = (o) => (o.verb === "delete" ? ["DELETE", ""] : ["POST", `/${o.verb}`]);

function requestFor(o, job) {
  const [method, verb] = routeOf(o);
  return `${method} ${jobPath(job, verb, { as_of: o.repeats && job.changed_at })}`;
}

/** Goes through them in order, which keeps each key's. */
async function applyAll(send, requests, body, past) {
  let [changed, refused, reason] = [0, 0, ""];
  const refusal = (error) => (error.status < 500 ? { changed: 0, refused: 1, reason: error.message } : Promise.reject(error));
  for (const request of requests) {
    const acted = await send(request, body).catch(refusal);
    [changed, refused, reason] = [changed + acted.changed, refused + (acted.refused ?? 0), reason || acted.reason];
  }
  if (refused && !changed) throw new Error(reason);
  return `${past} ${plural(changed, "job")}.${refused ? ` ${refused} refused: ${reason}` : ""}`;
}

/** @returns {Promise<import("./dialog.js").Question>} */
async function question(queue, name, which, more, change) {
  const o = operations[name];
  const others = name === "Move" && (await get("/queues")).queues.map((q) => q.name).filter((other) => other !== queue && isQueueAdmin(other));
  return {
    title: `${name.replace(" now", "")} ${which}?`, text: [more, h("p", o.text)], danger: o.danger, answers: { [name === "Cancel" ? "Cancel jobs" : name]: change },
    fields: others ? [{ name: "to", label: "To the queue", options: others }] : [],
  };
}

const applicable = (states) => Object.entries(operations).filter(([, o]) => states?.some((state) => o.states.includes(state)) ?? true);

/**
 * The buttons for some jobs.
 * @param {(name: string) => void} [after]
 */
export const jobButtons = (queue, jobs, after) => applicable(jobs.map((job) => job.state)).map(([name, o]) => {
  const picked = jobs.filter((job) => o.states.includes(job.state));
  const which = picked.length === 1 ? `the job ${excerpt(picked[0].label ?? picked[0].id, 80)}` : plural(picked.length, "job");
  const change = async (values, send) => {
    const text = await applyAll(send, picked.map((job) => requestFor(o, job)), values.to && values, o.past);
    after?.(name);
    return text;
  };
  if (o.repeats) return actButton(name, `${name}: ${which}`, change);
  return button(`${name}…`, () => askAfter(name, () => question(queue, name, which, null, change)), { class: o.danger && "danger" });
});

const describe = (filter) => Object.entries(filter).filter(([, value]) => value).map(([name, value], i) => `${i ? " and" : " with"} ${name} “${value}”`).join("");

/** Counts the jobs that match, and asks about just those. */
export const askForAll = (queue, name, filter, warning) => askAfter("Counting the jobs", async (signal) => {
  const o = operations[name];
  const { jobs, as_of } = await get(path`/queues/${queue}/tally`, { ...filter, verb: o.verb }, signal);
  if (!jobs) return { title: `There is no job to ${o.verb}` };
  const [method, verb] = routeOf(o);
  const request = `${method} ${withQuery(path`/queues/${queue}/jobs` + verb, { ...filter, as_of, all: true })}`;
  const more = h("p", warning ?? `Those are all of ${queue}${describe(filter)} that it applies to.`, " Any that come or change after this count are left alone.");
  return question(queue, name, plural(jobs, "job"), more, (values, send) => applyAll(send, [request], values.to && values, o.past));
});

/** The buttons for all jobs that match a filter. They never look like those for some. */
export const allButtons = (queue, filter) => applicable(filter.state?.split(",")).map(([name, o]) =>
  button(`${name.replace(" now", "")} all…`, () => askForAll(queue, name, filter), { class: o.danger && "danger" }));

export function readArgs(text) {
  try {
    return text.trim() ? parse(text) : undefined;
  } catch (error) {
    throw new Error(`The arguments are not JSON: ${error.message}`);
  }
}

const when = { name: "when", label: "Run at, or after (2026-03-01 09:30 in UTC, or 15m)" };

const readWhen = (text = "") => (text.trim() ? { [/^\s*\d{4}[-/]/.test(text) ? "run_at" : "delay"]: text.trim() } : {});

/** The job has an id before it is sent, so pressing Add again after a lost answer adds no other. */
export function addJob(q) {
  const add = async ({ args, id, priority, when, replace, schedule, ...texts }, send) => {
    if (replace && !id) throw new Error("To replace a job, give its id.");
    const job = { ...texts, id: id || send.key, args: readArgs(args), priority: Number(priority), replace: Boolean(replace), schedule: schedule.trim(), ...readWhen(when) };
    const { status } = await open(path`POST /queues/${q.name}/jobs`, job, send.options);
    if (status === 200) return `Job ${job.id} was there already, and stays as it was.`;
    if (status === 202) return `Accepted job ${job.id}. It is safe, and shows once the queue has it.`;
    return `Added job ${job.id}${replace ? ", in place of any waiting job with that id and key" : ""}.`;
  };
  ask({
    title: `Add a job to ${q.name}`,
    fields: [
      { name: "args", label: "Arguments, as JSON", rows: 4, value: "{}" }, ...(q.name === "standard" ? [{ name: "handler", label: "Handler", required: true }] : []),
      { name: "key", label: "Key", half: true }, { name: "id", label: "Id", placeholder: "a new one", half: true },
      { name: "replace", label: "Replace a waiting job with this id and key", type: "checkbox" },
      { name: "label", label: "Label", half: true }, { name: "priority", label: "Priority", type: "number", value: 0, half: true }, when,
      { name: "schedule", label: "Repeat on (hourly, daily-at-8, or a name from the queue file)" },
    ],
    answers: { Add: add },
  });
}

export function editJob(job) {
  const fields = [
    { name: "args", label: job.large ? "New arguments, in place of the large message" : "Arguments, as JSON", rows: 8, value: job.large ? "" : JSON.stringify(job.args ?? {}, null, 2) },
    { name: "label", label: "Label", value: job.label }, { name: "priority", label: "Priority", type: "number", value: job.priority },
    ...(job.state === "broken" && job.attempts > 0 ? [] : [when]),
  ];
  const save = async (values, send) => {
    const changed = changedValues(fields, values);
    const { args, label, priority } = changed;
    if (!Object.keys(changed).length) return "Nothing is changed.";
    await send(`PATCH ${jobPath(job)}`, { args: args === undefined ? undefined : readArgs(args) ?? {}, label, priority: priority === undefined ? undefined : Number(priority), ...readWhen(changed.when) });
    return "Saved.";
  };
  ask({ title: "Edit the job", fields, answers: { Save: save } });
}

/** Each names the job that would run next, and acts on that one alone. */
export const nextButtons = (queue) => ["Run now", "Delete"].map((name) => {
  const [o, word] = [operations[name], name.replace(" now", "")];
  return button(`${word} next…`, () => askAfter("Finding the next job", async (signal) => {
    const job = await get(path`/queues/${queue}/next`, {}, signal);
    const more = h("p", `That is ${job.id}${job.label ? `, ${job.label}` : ""}.`);
    return question(queue, name, "the next job", more, (_, send) => applyAll(send, [requestFor(o, job)], undefined, o.past));
  }), { class: o.danger && "danger" });
});
