// Counts what is open, and closes it.

import { get, numeric, pages } from "./api.js";
import { askAfter } from "./dialog.js";
import { h } from "./dom.js";
import { inZone, plural } from "./format.js";

/**
 * The work of a task that counts the open sessions and windows by period.
 * @param {string[]} [key] narrows them
 */
export const periods = (base, key) => async function* (task, signal) {
  const byPeriod = new Map();
  for await (const page of pages(`${base}/periods`, { key }, signal)) {
    for (const period of page.periods ?? []) {
      const id = [period.aggregate, period.start, period.end].join();
      byPeriod.set(id, { ...period, open: period.open + (byPeriod.get(id)?.open ?? 0) });
    }
    task.missing.push(...page.missing ?? []);
    yield Object.assign(task, { items: [...byPeriod.values()], share: numeric(page.searched) });
  }
};

export const openIn = (some) => some.reduce((sum, period) => sum + period.open, 0);

/** Returns the periods of a branch, or of all. A count that is short is none. */
async function count(base, { key, branch }, signal, report) {
  const task = { items: [], missing: [] };
  for await (const _ of periods(base, key)(task, signal)) report(plural(openIn(task.items), "open session or window", "open sessions and windows"));
  if (task.missing.length) throw new Error(`They cannot be counted without ${task.missing[0]}`);
  return task.items.filter((period) => !branch || `${period.branch}/`.startsWith(`${branch}/`));
}

const wrote = ({ written, rejected_rows }) => `wrote ${plural(written, "row")}${rejected_rows ? `, and rejected ${rejected_rows}` : ""}.`;

/**
 * Flushes all keys, or one. Only those that had something open before they were counted are flushed.
 * @param {{key?: string[], branch?: string}} [only]
 */
export const flush = (base, w, only = {}) => askAfter("Counting what is open", async (signal, report) => {
  const { totals } = await get(base, {}, signal);
  const finished = totals.last_batch - totals.unfinished_batches;
  const found = await count(base, only, signal, report);
  const [closing, manual] = [false, true].map((isManual) => openIn(found.filter((period) => Boolean(period.manual) === isManual)));
  const what = `${only.key?.join(" | ") ?? w.workflow}${only.branch ? ` in the branch ${only.branch}` : ""}`;
  const stay = manual > 0 && h("p", `${plural(manual, "window")} of close: manual will stay open. Close those through a date.`);
  if (!closing || !finished) return { title: `Nothing of ${what} can be flushed now`, text: stay };
  const body = { keys: only.key && [only.key], branch: only.branch, opened_by_batch: finished };
  return {
    title: `Flush ${what}?`, danger: true,
    text: [h("p", `This closes ${plural(closing, "open session or window", "open sessions and windows")}, and publishes their rows. `,
      "Further records for them start new rows. Keys that have nothing open now are left alone."), stay],
    answers: { Flush: async (_, send) => `Flushed, and ${wrote(await send(`POST ${base}/flush`, body))}` },
  };
});

/**
 * Closes the windows that end by a time.
 * @param {string} through a time in RFC 3339, or a date, which each window reads in its own zone
 * @param {string} [branch]
 */
export const closeThrough = (base, through, branch) => askAfter("Counting what is open", async (signal, report) => {
  const isDate = through.length === 10;
  const endsBy = (period) => period.end && (isDate ? inZone(period.end, period.zone) <= `${through} 00:00` : new Date(period.end) <= new Date(through));
  const closing = (await count(base, { branch }, signal, report)).filter(endsBy);
  const when = isDate ? `the start of ${through}` : `${inZone(through, "UTC")} UTC`;
  return {
    title: `Close the windows${branch ? ` of ${branch}` : ""} that end by ${when}?`, danger: true,
    text: `There ${openIn(closing) === 1 ? "is" : "are"} ${plural(openIn(closing), "open one")} now. This publishes the rows of all that end by then, `
      + "and records that come later for that time are late. It cannot be undone.",
    answers: { "Close them": async (_, send) => `Closed through ${when}, and ${wrote(await send(`POST ${base}/close`, { through, branch }))}` },
  };
});
