// What can be done to jobs.

import { call, get, isQueueAdmin, newKey, open, parse, path, withQuery } from "./api.js";
import { ask, perform } from "./dialog.js";
import { plural } from "./format.js";
import { button } from "./parts.js";

const waiting = ["ready", "delayed", "retrying"];

/** Each has the states that it applies to, and what to say before and after it. */
const operations = {
  Retry: { states: ["retrying", "broken"], past: "Retried", text: "A broken job gets its attempts again, and a backoff ends." },
  "Run now": { verb: "run", states: [...waiting, "broken"], past: "Hurried", text: "Jobs start whatever their time, a pause, a hold, the calendar or the rate." },
  Move: { states: [...waiting, "broken"], past: "Moved", text: "Jobs keep their order, and must suit the other queue." },
  Cancel: { states: waiting, past: "Cancelled", text: "A cancelled job never runs, and stays in the history.", danger: true },
  Delete: { states: [...waiting, "broken", "done", "cancelled"], past: "Deleted", text: "This cannot be undone.", danger: true },
};

/** A job's path, in the API and in the console, with any verb. */
export const jobPath = (job, verb = "") =>
  withQuery(path`/queues/${job.queue}/jobs/${job.id}` + verb, { key: job.key !== "[hidden]" && job.key });

/**
 * The buttons for some jobs, or for all that match a filter.
 * @param {string} queue
 * @param {{jobs: object[], after?: (name: string) => void}|{filter: object}} target
 */
export function operationButtons(queue, { jobs, filter, after }) {
  const states = jobs?.map((job) => job.state) ?? filter.state?.split(",");
  return Object.entries(operations).filter(([, o]) => states?.some((state) => o.states.includes(state)) ?? true).map(([name, o]) => {
    const [method, verb] = name === "Delete" ? ["DELETE", ""] : ["POST", `/${o.verb ?? name.toLowerCase()}`];
    const picked = jobs?.filter((job) => o.states.includes(job.state));
    const addresses = picked?.map((job) => jobPath(job, verb)) ?? [withQuery(path`/queues/${queue}/jobs` + verb, { ...filter, all: true })];
    const change = async (values) => {
      const text = await applyAll(method, addresses, values?.to && values, o.past);
      after?.(name);
      return text;
    };
    if (picked && !o.danger && name !== "Move") return button(name, () => perform(change));
    const which = picked ? plural(picked.length, "job") : `all jobs of ${queue}${describe(filter)}`;
    return button(`${name}…`, async () => ask({
      title: `${name.replace(" now", "")} ${which}?`, text: o.text, danger: o.danger, answers: { [name === "Cancel" ? "Cancel jobs" : name]: change },
      fields: name === "Move" ? [{ name: "to", label: "To the queue", options: (await get("/queues")).queues.map((q) => q.name).filter((other) => other !== queue && isQueueAdmin(other)) }] : [],
    }), { class: o.danger && "danger" });
  });
}

const describe = (filter) => Object.entries(filter).filter(([, value]) => value).map(([name, value], i) => `${i ? " and" : " with"} ${name} “${value}”`).join("");

/** Goes through them in order, which keeps each key's. */
async function applyAll(method, addresses, body, past) {
  let [changed, refused, reason] = [0, 0, ""];
  for (const address of addresses) {
    const acted = await call(`${method} ${address}`, body).catch((error) => ({ changed: 0, refused: 1, reason: error.message }));
    [changed, refused, reason] = [changed + acted.changed, refused + (acted.refused ?? 0), reason || acted.reason];
  }
  if (refused && !changed) throw new Error(reason);
  return `${past} ${plural(changed, "job")}.${refused ? ` ${refused} refused: ${reason}` : ""}`;
}

export function readArgs(text) {
  try {
    return text.trim() ? parse(text) : undefined;
  } catch (error) {
    throw new Error(`The arguments are not JSON: ${error.message}`);
  }
}

const when = { name: "when", label: "Run at, or after (2026-03-01 09:30 in UTC, or 15m)" };

const readWhen = (text) => (text.trim() ? { [/^\s*\d{4}[-/]/.test(text) ? "run_at" : "delay"]: text.trim() } : {});

/** The job has an id before it is sent, so pressing Add again after a lost answer adds no other. */
export function addJob(q) {
  const key = newKey();
  const add = async ({ args, id, priority, when, replace, schedule, ...texts }) => {
    if (replace && !id) throw new Error("To replace a job, give its id.");
    const job = { ...texts, id: id || key, args: readArgs(args), priority: Number(priority), replace: Boolean(replace), schedule: schedule.trim(), ...readWhen(when) };
    const { status } = await open(path`POST /queues/${q.name}/jobs`, job, { headers: { "Idempotency-Key": key } });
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
  const args = job.large ? "" : JSON.stringify(job.args ?? {}, null, 2);
  ask({
    title: "Edit the job",
    fields: [
      { name: "args", label: job.large ? "New arguments, in place of the large message" : "Arguments, as JSON", rows: 8, value: args },
      { name: "label", label: "Label", value: job.label }, { name: "priority", label: "Priority", type: "number", value: job.priority },
      ...(job.state === "broken" && job.attempts > 0 ? [] : [when]),
    ],
    answers: {
      Save: (values) => call(`PATCH ${jobPath(job)}`, {
        args: values.args === args ? undefined : readArgs(values.args), label: values.label, priority: Number(values.priority), ...readWhen(values.when ?? ""),
      }).then(() => "Saved."),
    },
  });
}

/** Acts on the job that would run next. */
export const nextButtons = (queue) => [
  button("Run next", () => perform(async () => applyAll("POST", [jobPath(await get(path`/queues/${queue}/next`), "/run")], undefined, "Hurried"))),
  button("Delete next…", () => get(path`/queues/${queue}/next`).then((job) => ask({
    title: "Delete the next job?", text: `That is ${job.id}${job.label ? `, ${job.label}` : ""}. This cannot be undone.`, danger: true,
    answers: { Delete: () => applyAll("DELETE", [jobPath(job)], undefined, "Deleted") },
  }), (error) => perform(() => Promise.reject(error))), { class: "danger" }),
];
