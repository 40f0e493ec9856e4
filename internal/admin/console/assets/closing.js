// Counts what is open, and closes it.

import { get, numeric, pages } from "./api.js";
import { askAfter } from "./dialog.js";
import { h } from "./dom.js";
import { inZone, number, plural } from "./format.js";
import { banner } from "./parts.js";

/**
 * The work of a task that counts the open sessions and windows by period.
 * @param {{key?: string[], opened_by_batch?: number}} [query] narrows them
 */
export const periods = (base, query = {}) => async function* (task, signal) {
  const byPeriod = new Map();
  for await (const page of pages(`${base}/periods`, query, signal)) {
    for (const period of page.periods ?? []) {
      const id = [period.aggregate, period.start, period.end].join();
      byPeriod.set(id, { ...period, open: period.open + (byPeriod.get(id)?.open ?? 0) });
    }
    task.missing.push(...page.missing ?? []);
    yield Object.assign(task, { items: [...byPeriod.values()], share: numeric(page.searched) });
  }
};

const openIn = (some) => some.reduce((sum, period) => sum + period.open, 0);

const isWithin = (inner = "", outer = "") => !outer || `${inner}/`.startsWith(`${outer}/`);

/** Returns the boxes of the later aggregates that the rows of a session, or of a period, go on to. */
export const fedBy = (w, { aggregate, branch }) => w.plan.filter((box) => box.kind === "aggregate" && box.index >= aggregate && isWithin(box.branch, branch));

/** Returns the periods of a branch, or of all. A count that is short is none. */
async function count(base, { branch, ...query }, signal, report) {
  const task = { items: [], missing: [] };
  for await (const _ of periods(base, query)(task, signal)) report(plural(openIn(task.items), "open session or window", "open sessions and windows"));
  if (task.missing.length) throw new Error(`They cannot be counted without ${task.missing[0]}`);
  return task.items.filter((period) => isWithin(period.branch, branch));
}

/** Whether a column of an aggregate's rows comes to a later one as it is. If not, a session does not show whom it is for. */
const passesOn = (w, from, to, name) => from.columns.includes(name) && w.plan.slice(w.plan.indexOf(from), w.plan.indexOf(to))
  .filter((box) => isWithin(to.branch, box.branch))
  .every((box) => !box.sets?.includes(name) && (box === from || box.kind !== "aggregate" || box.by?.includes(name)));

/** Says which aggregates some periods are of, as one key can stand for different things in each. */
function whose(w, periods) {
  const boxes = w.plan.filter((box) => box.kind === "aggregate");
  const parts = [...Map.groupBy(periods, (period) => period.aggregate)].sort(([a], [b]) => a - b).map(([n, some]) => {
    const by = boxes.find((box) => box.index + 1 === n)?.by?.join(", ") ?? "no key";
    return `${number(openIn(some))} in ${some[0].branch ? `branch ${some[0].branch}` : `aggregate ${n}`}, by ${by}`;
  });
  return boxes.length > 1 && h("p", `That is ${parts.join("; ")}.`);
}

/**
 * Finds the sessions that go by other keys, and whose rows are for this key in a later aggregate, as a user's are for their month.
 * Returns the keys that flush them and nothing else, with their periods, and whether there may be others.
 */
async function feeders(base, w, { key, branch, opened_by_batch }, signal) {
  const mostKeys = 200;
  const leadsWith = (box, names) => key.every((_, i) => box.by?.[i] !== undefined && box.by[i] === names[i]);
  const early = w.plan.filter((box) => box.kind === "aggregate" && w.totals.aggregates[box.index]?.open !== 0)
    .map((box) => ({ box, fed: fedBy(w, { aggregate: box.index + 1, branch: box.branch }).filter((to) => isWithin(to.branch, branch)) }));
  const found = { keys: [], periods: [], inDoubt: false };
  const word = key.find(Boolean);
  for (const { box, fed } of early) {
    found.inDoubt ||= fed.some((to) => to.by?.slice(0, key.length).some((name) => !passesOn(w, box, to, name)));
    const later = fed.filter((to) => !leadsWith(to, box.by ?? []));
    if (!later.length) continue;
    const isOwn = (s) => s.aggregate === box.index + 1;
    const valuesFor = (s, to) => key.map((_, i) => [...s.key, ...s.values].find((cell) => cell.name === to.by?.[i])?.text);
    const feeds = (s) => isOwn(s) && later.some((to) => valuesFor(s, to).every((text, i) => text === key[i]));
    for await (const page of pages(`${base}/sessions`, { text: word && `"${word}"`, opened_by_batch, limit: 1000 }, signal)) {
      if (page.missing) throw new Error(`They cannot be counted without ${page.missing[0]}`);
      for (const s of page.sessions.filter(feeds)) {
        const its = s.key.map((cell) => cell.text);
        if ([key, ...found.keys].some((other) => other.every((text, i) => text === its[i]))) continue;
        const all = found.keys.length < mostKeys && its.length > 0 && isWithin(s.branch, branch) && await count(base, { key: its, branch, opened_by_batch }, signal, () => {});
        if (all && all.every(isOwn)) found.keys.push(its), found.periods.push(...all);
        else found.inDoubt = true;
      }
    }
  }
  return found;
}

const wrote = ({ written, rejected_rows }) => `wrote ${plural(written, "row")}${rejected_rows ? `, and rejected ${rejected_rows}` : ""}.`;

/**
 * Flushes all keys, or one. Only those that had something open before they were counted are flushed.
 * @param {{key?: string[], branch?: string}} [only]
 */
export const flush = (base, w, only = {}) => askAfter("Counting what is open", async (signal, report) => {
  const finished = (await get(`${base}/batches`, { limit: 100 }, signal)).batches.find((b) => b.finished)?.batch;
  const wish = { ...only, opened_by_batch: finished };
  const fed = only.key ? await feeders(base, await get(base, {}, signal), wish, signal) : { keys: [], periods: [] };
  const found = [...await count(base, wish, signal, report), ...fed.periods];
  const [closing, manual] = [false, true].map((isManual) => openIn(found.filter((period) => Boolean(period.manual) === isManual)));
  const what = `${only.key?.map((text) => text || "(empty)").join(" | ") ?? w.workflow}${only.branch ? ` in the branch ${only.branch}` : ""}`;
  const stay = [
    manual > 0 && h("p", `${plural(manual, "window")} of close: manual will stay open. Close those through a date.`),
    fed.inDoubt && banner("warn", "Sessions of an earlier aggregate may also be for this key, and would stay open. Flush those first, or the row will be short of them."),
  ];
  if (!closing || !finished) return { title: `Nothing of ${what} can be flushed now`, text: stay };
  const feedsOn = found.some((period) => fedBy(w, period).length > 0);
  const body = { keys: only.key && [only.key, ...fed.keys], branch: only.branch, opened_by_batch: finished };
  return {
    title: `Flush ${what}?`, danger: true,
    text: [h("p", `This closes ${plural(closing, "open session or window", "open sessions and windows")}, and publishes their rows${feedsOn ? ", or hands them to a later aggregate" : ""}. `,
      fed.keys.length > 0 && `Of those, ${number(openIn(fed.periods))} of an earlier aggregate will add to its rows. `,
      "Further records for them start new rows. Keys that have nothing open now are left alone."), whose(w, found.filter((period) => !period.manual)), stay],
    answers: { Flush: async (_, send) => `Flushed, and ${wrote(await send(`POST ${base}/flush`, body))}` },
  };
});

/**
 * Closes the windows that end by a time.
 * @param {string} through a time in RFC 3339, or a date, which each window reads in its own zone
 * @param {{branch?: string, zone?: string}} [period] that ends then
 */
export const closeThrough = (base, w, through, { branch, zone = "UTC" } = {}) => askAfter("Counting what is open", async (signal, report) => {
  const isDate = through.length === 10;
  const endsBy = (period) => period.end && (isDate ? inZone(period.end, period.zone) <= `${through} 00:00` : new Date(period.end) <= new Date(through));
  const closing = (await count(base, { branch }, signal, report)).filter(endsBy);
  const when = isDate ? `the start of ${through}` : `${inZone(through, zone)} ${zone}`;
  const levels = w.plan.filter((box) => box.levels && isWithin(box.branch, branch)).map((box) => box.branch ?? `aggregate ${box.index + 1}`);
  return {
    title: `Close the windows${branch ? ` of ${branch}` : ""} that end by ${when}?`, danger: true,
    text: [h("p", `There ${openIn(closing) === 1 ? "is" : "are"} ${plural(openIn(closing), "open one")} now. This publishes the rows of all that end by then, `
      + "and records that come later for that time are late. It cannot be undone."),
    levels.length > 0 && banner("warn", `A level holds until the next reading, so ${levels.join(" and ")} will also publish a row for each key and each window up to then that has had no record.`)],
    answers: { "Close them": async (_, send) => `Closed through ${when}, and ${wrote(await send(`POST ${base}/close`, { through, branch }))}` },
  };
});
