// A workflow's plan with its counts, and its charts.

import { get } from "./api.js";
import { chart, legend } from "./chart.js";
import { h } from "./dom.js";
import { ago, number, plural } from "./format.js";
import { card, tile } from "./parts.js";
import { workflowPage } from "./workflow.js";

const throughput = [{ name: "processed", label: "processed", tone: "info" }, { name: "collected", label: "collected", tone: "good" }];
const backlog = [{ name: "backlog", label: "waiting", tone: "warn" }];

export const flowPage = workflowPage("Flow", async (page, base, w) => {
  const { minutes } = page.query;
  const { points } = await get(`${base}/history`, { minutes });
  const workers = w.nodes.filter((n) => n.role === "worker").length;
  const span = h("a", { href: page.href({ minutes: minutes ? "" : 60 }) }, minutes ? "Show 10 minutes" : "Show an hour");
  return [
    h("div.tiles", tile("Records/s", w.rate), tile("Backlog", w.backlog, { href: `#${base}/partitions` }),
      tile("Open rejects", w.totals.open_rejects, { href: `#${base}/rejects`, tone: "warn" }),
      tile("Open sessions", w.totals.open_sessions, { href: `#${base}/sessions` }),
      tile("Workers", w.embedded ? "Embedded" : w.desired_workers > workers ? `${workers} of ${w.desired_workers}` : workers, { href: `#${base}/partitions` }),
      tile("Last batch", ago(w.totals.last_batch_at), { href: `#${base}/batches` })),
    card({ title: "Plan", beside: h("span.muted", `with the counts of ${plural(w.totals.batches, "batch", "batches")}`) },
      h("ol.plan", { class: w.state, tabindex: 0 }, w.plan.map((box) => drawBox(box, w, base)))),
    h("div.grid", card({ title: "Records a second", beside: legend(throughput) }, chart(points, throughput)),
      card({ title: "Backlog", actions: span }, chart(points, backlog))),
  ];
});

/** @returns {[string, number, string?][]} each a label, a count and the tab that lists it */
function countsOf({ kind, index }, { totals: t, lag, backlog, plan }) {
  const inbox = lag.reduce((sum, n) => sum + n, 0);
  const rows = t.aggregates[index];
  switch (kind) {
    case "collect":
      return [["Files", t.files, "batches"], ["Read", t.read], ["Filtered", t.filtered], ["Rejected", t.rejected, "rejects"]];
    case "topic": // the later topics have one count between them
      return [[index && plan.filter((box) => box.kind === "topic").length > 2 ? "Waiting, all later" : "Waiting", index ? backlog - inbox : inbox, "partitions"]];
    case "dedup":
      return [["Duplicates", t.duplicates, "duplicates"], ...(t.conflicts ? [["Conflicts", t.conflicts, "duplicates?conflicts=true"]] : []), ["Accepted", t.accepted]];
    case "aggregate":
      return [["Open", rows.open, "sessions"], ["Rows made", rows.made], ...(rows.rejected ? [["Rejected", rows.rejected, "rejects"]] : [])];
    default:
      return [["Written", t.written, "batches"]];
  }
}

function drawBox(box, w, base) {
  const counts = countsOf(box, w);
  const role = { collect: "collector", forward: "worker" }[box.kind];
  const stuckHere = w.state === "stuck" && (box.kind === "topic" ? counts[0][1] > 0 : w.nodes.some((n) => n.trouble && n.role === role));
  return h(`li.${box.kind}`, { class: stuckHere && "warn" }, h("h3", box.kind), h("p", box.text), box.steps?.map((step) => h("p.step", step)),
    h("div.counts", counts.map(([label, n, tab]) => h(tab && n ? "a" : "div", { href: tab && n > 0 && `#${base}/${tab}` }, h("span", label), h("b", number(n))))));
}
