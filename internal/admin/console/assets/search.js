// One search of everything: a customer, a record's id, a file or a job.

import { get, path, seesAny, withQuery } from "./api.js";
import { h } from "./dom.js";
import { rejectedFileTable } from "./files.js";
import { number, plural } from "./format.js";
import { jobsDownload, jobTable } from "./jobs.js";
import { banner, card, empty, heading, link } from "./parts.js";
import { fileLink, foundDownload, foundTable } from "./records.js";
import { rejectsDownload, rejectTable } from "./rejects.js";
import { rows, rowsDownload, rowTables } from "./rows.js";
import { sessionsDownload, sessionTables, soFar, soFarDownload, soFarTables } from "./sessions.js";
import { isWhole, paged, status, streamed, task } from "./tasks.js";
import { batchLink } from "./workflow.js";

const [shown, ofEachOutput] = [50, 12];

/** Takes off the quotes that ask for a whole value. */
const bare = (text) => text.replace(/^"(.+)"$/, "$1");

/** Takes some refusals for an answer of none. */
const unless = (...statuses) => (error) => (statuses.includes(error.status) ? undefined : Promise.reject(error));

export async function searchPage(page) {
  const text = page.query.q?.trim();
  if (!text) return [heading("Search"), empty("Type a customer, a record's id, a file or a job in the box above.")];
  const { workflows } = (page.kept.workflows ??= await get("/workflows"));
  const tasks = [];
  const start = async (title, work, version) => {
    const one = Object.assign(await task(page, title, work, version), { title });
    tasks.push(one);
    return one;
  };
  // Tasks take turns in the order that they start, and reading the input again takes longest.
  const quick = await Promise.all([...workflows.map((w) => inWorkflow(page, start, w, text)), seesAny("queues") && inQueues(page, start, bare(text))]);
  const slow = await Promise.all(workflows.map((w) => inInput(start, w, text)));
  const sections = [...workflows.map((_, i) => [quick[i], slow[i]]), quick.at(-1)].flat(Infinity).filter(Boolean);
  return [
    heading(`Search for “${bare(text)}”`, null, text === bare(text) ? link(page.href({ q: `"${text}"` }), "Only where that is the whole value") : link(page.href({ q: bare(text) }), "Also within values")), status(tasks),
    tasks.some((t) => t.masked) && banner("info", "Sensitive values are not searched for you, nor are texts that could hold one."),
    sections.length ? sections : tasks.every(isWhole) && empty("Nothing has that value. A search goes by whole words, in any letter case."),
  ];
}

/** A card for what a task has found, if it has. */
const section = (title, found, body, { more, download } = {}) => found.items.length > 0 && card(
  { title, beside: more && link(more, found.next || found.items.length > shown ? "There are more" : "Open the list"), actions: download }, body());

function inWorkflow(page, start, w, text) {
  const [name, base] = [w.workflow, path`/workflows/${w.workflow}`];
  const tab = (which, query) => withQuery(`#${base}/${which}`, query);
  const files = async () => {
    const found = await start(`Files of ${name}`, async function* (task, signal) {
      const [trace, { rejects }] = await Promise.all([get(`${base}/trace`, { file: bare(text), limit: 10 }, signal).catch(unless(404)), get(`${base}/rejects/files`, { file: bare(text) }, signal)]);
      const traced = (trace?.is_input ? trace.inputs : trace?.outputs) ?? [];
      yield Object.assign(task, { items: [...traced, ...rejects], traced, rejects });
    }, page.changes);
    const fate = (f) => (f.withdrawn ? `no longer counts, as it was ${f.withdrawn.replace("_", " ")}. It came` : f.duplicate_of ? `was skipped as a duplicate of ${f.duplicate_of}` : f.read === undefined ? `was published with ${plural(f.rows, "row")}` : `was read, with ${plural(f.read, "record")},`);
    return section(`Files of ${name}`, found, () => [
      found.traced.map((f) => h("p", fileLink(base, f.name), ` ${fate(f)} in `, batchLink(base, f.batch, `batch ${f.batch}`))),
      found.rejects.length > 0 && rejectedFileTable(base, w, found.rejects),
    ]);
  };
  const published = async () => {
    const found = await start(`Published rows of ${name}`, rows(base, { text, limit_each: ofEachOutput, taken_back: true }));
    const more = ([{ output, sign }]) => found.items.filter((row) => row.output === output && row.sign === sign).length === ofEachOutput
      && h("p.muted", `These are the first ${ofEachOutput}. `, link(sign ? tab("corrections", {}) : tab("rows", { text, output }), "See all"));
    return section(`Published rows of ${name}`, found, () => rowTables(base, found.items, more), { download: rowsDownload(base, { text }) });
  };
  const open = async () => {
    const found = await start(`Open sessions of ${name}`, sessionsWith(base, text), page.changes);
    const keys = found.ended ? found.items : found.byKey;
    const priced = keys?.length > 0 && await start(`Figures so far of ${name}`, soFar(base, w, keys, bare(text)), `${page.changes} ${keys.length}`);
    return [
      priced && (priced.items.length > 0 || priced.rejects?.length > 0) && card({ title: `Figures so far of ${name}`, actions: soFarDownload(priced) }, soFarTables(priced)),
      section(`Open sessions of ${name}`, found, () => sessionTables(base, w, found.items), { more: tab("sessions", { text }), download: sessionsDownload(base, text) }),
    ];
  };
  const rejected = async () => {
    const query = { [/^b\d+\w+-\d+/.test(text) ? "id" : "text"]: text, settled: true, latest_first: true };
    const found = await start(`Rejects of ${name}`, orMasked(paged(`${base}/rejects`, query, "rejects")), page.changes);
    return section(`Rejects of ${name}`, found, () => rejectTable(base, w, found.items), { more: tab("rejects", query), download: rejectsDownload(base, query) });
  };
  return Promise.all([files(), open(), published(), rejected()]);
}

/** Those whose key starts with the text are found at once. The others take a look at all. */
const sessionsWith = (base, text) => async function* (task, signal) {
  const idOf = (s) => JSON.stringify([s.aggregate, s.key, s.values, s.first]);
  const { sessions = [] } = await get(`${base}/sessions`, { key: bare(text), limit: shown }, signal).catch(unless(403)) ?? {};
  const [byKey, rest] = [new Set(sessions.map(idOf)), { items: [], missing: task.missing }];
  const merge = () => Object.assign(task, { items: [...sessions, ...rest.items.filter((s) => !byKey.has(idOf(s)))], byKey: sessions, share: rest.share, next: rest.next });
  yield merge();
  for await (const _ of paged(`${base}/sessions`, { text }, "sessions")(rest, signal)) yield merge();
  merge();
};

/** An observer may not search what could hold a sensitive value, and is told so once. */
const orMasked = (work) => async function* (task, signal) {
  try {
    yield* work(task, signal);
  } catch (error) {
    if (error.status !== 403) throw error;
    task.masked = true;
  }
};

const kindOf = (r) => (r.conflict ? "Conflicts" : r.fate === "duplicate" ? "Duplicates" : "Records");

/** Reads the input again, and keeps the latest of each kind of record. */
async function inInput(start, w, text) {
  const base = path`/workflows/${w.workflow}`;
  const found = await start(`Records of ${w.workflow}`, streamed(`${base}/find`, { text }, ({ record }, task) => {
    const kind = ((task.kinds ??= {})[kindOf(record)] ??= { items: [], count: 0 });
    kind.count++;
    if (kind.items.unshift(record) > shown) kind.items.pop();
  }));
  return ["Conflicts", "Duplicates", "Records"].map((name) => {
    const kind = found.kinds?.[name];
    const download = foundDownload(name.toLowerCase(), `${base}/find`, { text }, (r) => kindOf(r) === name);
    return kind && section(`${name} of ${w.workflow}`, kind, () => [
      kind.count > shown && h("p.muted", `These are the latest ${shown} of ${number(kind.count)}${isWhole(found) ? "" : " so far"}.`), foundTable(base, kind.items),
    ], { download });
  });
}

async function inQueues(page, start, text) {
  const queues = await start("Queues", async function* (task, signal) {
    yield (task.items = (await get("/queues", {}, signal)).queues);
  });
  return Promise.all(queues.items.map(async ({ name }) => {
    const base = path`/queues/${name}`;
    const found = await start(`Jobs of ${name}`, async function* (task, signal) {
      // An id is found at once, and also where the arguments may not be searched.
      const job = await get(`${base}/jobs/${encodeURIComponent(text)}`, {}, signal).catch(unless(400, 404, 409));
      if (job?.id === text) yield task.items.push(job);
      else yield* orMasked(paged(`${base}/jobs`, { text }, "jobs"))(task, signal);
    });
    return section(`Jobs of ${name}`, found, () => jobTable(found.items), { more: withQuery(`#${base}`, { text }), download: !found.masked && jobsDownload(name, { text }) });
  }));
}
