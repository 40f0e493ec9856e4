// Searches and counts that may take long. They go on beside a page's refreshes, show their progress, and can be cancelled.

import { answers, numeric, pages } from "./api.js";
import { h } from "./dom.js";
import { banner, button, progress } from "./parts.js";

/**
 * @typedef {object} Task
 * @property {any[]} items what it has found so far
 * @property {number} [share] how far it has come, if that is known
 * @property {boolean} [ended] by its end, an error, or a cancel
 * @property {boolean} [cancelled]
 * @property {Error} [error]
 * @property {string} [next] where another page would go on
 * @property {string[]} missing what it could not search
 * @property {() => void} cancel
 * @property {() => void} restart
 */

/** A browser has six connections to a server, and the page needs some for itself. */
const turns = { free: 3, waiting: [] };

async function inTurn(work) {
  if (turns.free > 0) turns.free--;
  else await new Promise((wake) => turns.waiting.push(wake));
  await work().finally(() => (turns.waiting.shift() ?? (() => turns.free++))());
}

/**
 * Returns a page's task of some name. It starts one if there is none, and then waits a moment for its first news.
 * @param {import("./parts.js").Page} page
 * @param {(task: Task, signal: AbortSignal) => AsyncGenerator} work fills in the task, and yields when it has news
 * @param {any} [version] when this changes, a task that has ended starts again, and is shown until the next has ended
 * @returns {Promise<Task>}
 */
export async function task(page, name, work, version) {
  const tasks = (page.kept.tasks ??= {});
  const was = tasks[name];
  if (was && (was.version === version || !was.ended || was.cancelled)) return was.ended ? was : was.before ?? was;
  const controller = new AbortController();
  const signal = AbortSignal.any([controller.signal, page.left]);
  const now = (tasks[name] = {
    items: [], missing: [], version, before: was && Object.assign(was, { before: null }),
    cancel: () => (controller.abort(), Object.assign(now, { cancelled: !now.ended, ended: true }), page.soon()),
    restart: () => (controller.abort(), delete tasks[name], page.redraw()),
  });
  const first = Promise.withResolvers();
  let tell = first.resolve;
  inTurn(async () => {
    try {
      for await (const _ of work(now, signal)) tell();
    } catch (error) {
      if (!signal.aborted) now.error = error;
    }
    now.ended = true;
    tell();
  });
  await Promise.race([first.promise.then(() => new Promise((wake) => setTimeout(wake))), new Promise((wake) => setTimeout(wake, 80))]);
  tell = page.soon;
  return now.ended ? now : now.before ?? now;
}

/**
 * The work of a task that looks for up to 50 items of a listing. A search may look at many and find none.
 * @param {string} name that of each page's array
 */
export const paged = (address, query, name) => async function* (task, signal) {
  for await (const page of pages(address, { limit: 50, ...query }, signal)) {
    task.items.push(...page[name]);
    task.missing.push(...page.missing ?? []);
    Object.assign(task, { next: page.next, share: page.searched && numeric(page.searched) });
    if (task.items.length >= 50) return;
    yield;
  }
};

/**
 * The work of a task that searches history.
 * @param {(line: object, task: Task) => void} take
 */
export const streamed = (address, query, take) => async function* (task, signal) {
  for await (const line of answers(address, query, signal)) {
    if (line.end) Object.assign(task, { next: line.end.next, since: line.end.since, missing: line.end.missing ?? [] });
    else if ("progress" in line) yield (task.share = numeric(line.progress));
    else take(line, task);
  }
};

/**
 * Says how far some tasks have come, or why their results are not all. It is nothing once they are whole.
 * @param {Task[]} tasks
 */
export function status(tasks, doing = "Searching") {
  const going = tasks.filter((t) => !t.ended);
  const share = tasks.reduce((sum, t) => sum + (t.ended ? 1 : t.share ?? 0), 0) / tasks.length;
  const again = (some) => button("Start again", () => some.forEach((t) => t.restart()));
  const [failed, cancelled] = [tasks.filter((t) => t.error), tasks.filter((t) => t.cancelled)];
  return [
    going.length > 0 && h("div.working", h("span", `${doing}…`), progress(share || undefined), button("Cancel", () => going.forEach((t) => t.cancel()))),
    cancelled.length > 0 && banner("warn", "Cancelled, so this may not be all. ", again(cancelled)),
    failed.map((t) => banner("bad", t.title && `${t.title}: `, t.error.message, " ", (t.error.status ?? 500) >= 500 && again([t]))),
    tasks.flatMap((t) => t.missing.map((text) => `${t.title ?? "This"} may not be all: ${text}`)).slice(0, 5).map((text) => banner("warn", text)),
    tasks.some((t) => t.since) && h("p.muted", `History begins with batch ${tasks.find((t) => t.since).since}. Earlier batches are left out.`),
  ];
}

/** Whether a task has looked everywhere, so that what it has not found is not there. */
export const isWhole = (task) => task.ended && !task.cancelled && !task.error && !task.missing.length;
