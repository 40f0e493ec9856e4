// Lists that come in pages.

import { get } from "./api.js";
import { pager, table } from "./parts.js";
import { isWhole, paged, status, task } from "./tasks.js";

/**
 * Gets the page of a list that a visit is at. If its first look finds nothing and there is more, a task goes on.
 * A refusal is part of the result, so that the form which led to it stays.
 * @param {import("./parts.js").Page} page
 * @param {string} name that of the answer's array
 * @returns {Promise<import("./tasks.js").Task>}
 */
export async function list(page, address, query, name) {
  const search = () => task(page, address, paged(address, query, name), page.changes);
  if (page.kept.tasks?.[address]) return search();
  try {
    const answer = await get(address, { limit: 50, ...query });
    return answer.next && !answer[name].length ? search() : { items: answer[name], next: answer.next, missing: answer.missing ?? [], ended: true };
  } catch (error) {
    if (!error.status) throw error;
    return { items: [], missing: [], ended: true, error, restart: page.redraw };
  }
}

/**
 * Shows a list's page, with what there is to say if that is empty.
 * @param {import("./parts.js").Page} page
 * @param {import("./tasks.js").Task} found
 * @param {(items: object[]) => any} draw
 * @param {string} ifNone is true of a list that has no item on any page
 * @param {string} [from] the name of its place in the query
 */
export function listing(page, found, draw, ifNone, from = "from") {
  const none = page.query[from] ? "There are no more. Any others are on the pages before." : ifNone;
  return [status([found]), found.items.length ? draw(found.items) : isWhole(found) && table([], [], none), found.ended && pager(page, found.next, from)];
}
