// What is open, by period.

import { isWorkflowAdmin } from "./api.js";
import { closeThrough, flush, periods } from "./closing.js";
import { h } from "./dom.js";
import { downloadButton } from "./download.js";
import { inZone } from "./format.js";
import { button, card, count, form, pager, table } from "./parts.js";
import { isWhole, status, task } from "./tasks.js";
import { workflowPage } from "./workflow.js";

const perPage = 100;

export const periodsPage = workflowPage("Periods", async (page, base, w) => {
  const found = await task(page, "periods", periods(base), `${page.changes} ${w.totals.last_batch - w.totals.unfinished_batches}`);
  const all = found.items.toSorted((a, b) => (a.end ?? "~").localeCompare(b.end ?? "~") || a.aggregate - b.aggregate);
  const [from, isAdmin] = [Number(page.query.from) || 0, isWorkflowAdmin(w.workflow)];
  const when = (time, p) => (time ? `${inZone(time, p.zone).replace(" 00:00", "")} ${p.zone}` : "–");
  const closer = (p) => (new Date(p.end) <= Date.now() ? button("Close through its end…", () => closeThrough(base, w, p.end, p)) : h("span.muted", "Not over yet"));
  const toRow = ({ aggregate, branch, start, end, open }) => ({ aggregate, branch, start, end, open });
  return [
    card({ title: "Open periods", actions: isWhole(found) && all.length > 0 && downloadButton("periods", () => all, toRow) },
      status([found], "Counting"),
      (all.length > 0 || isWhole(found)) && table(all.slice(from, from + perPage), [
        ["Of", (p) => [p.branch ? `Branch ${p.branch}` : `Aggregate ${p.aggregate}`, p.manual && h("div.muted", "closes only when told to")]],
        ["From", (p) => when(p.start, p)], ["Until", (p) => when(p.end, p)],
        [isWhole(found) ? "Open" : "Open, at least", (p) => count(p.open, `#${base}/sessions`), "number"],
        isAdmin && ["", (p) => p.end && h("div.actions", closer(p))],
      ], from ? "There are no more. Any others are on the pages before." : "Nothing is open."),
      pager(page, from + perPage < all.length && from + perPage)),
    isAdmin && h("div.grid",
      card("Close through a date", h("p.muted", "Closes every window that ends by the start of that day. For March, give 1 April."),
        form("Close…", { through: { "aria-label": "Date", type: "date", required: true } }, ({ through }) => closeThrough(base, w, through))),
      card("Flush one key", h("p.muted", "Publishes what one customer has so far, as for a final bill. The first few fields of a key will do."),
        form("Flush key…", { key: { "aria-label": "Key", placeholder: "Key; join fields with |", required: true } },
          ({ key }) => flush(base, w, { key: key.split("|").map((part) => part.trim()) })))),
  ];
});
