// A workflow's plan with its counts, and its charts.

import { get, withQuery } from "./api.js";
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
      w.unread > 0 && tile("Unread, about", w.unread),
      tile("Open rejects", w.totals.open_rejects, { href: `#${base}/rejects`, tone: "warn" }),
      tile("Open sessions", w.totals.open_sessions, { href: `#${base}/sessions` }),
      tile("Workers", w.embedded ? "Embedded" : w.desired_workers > workers ? `${workers} of ${w.desired_workers}` : workers, { href: `#${base}/partitions` }),
      tile("Last batch", ago(w.totals.last_batch_at), { href: `#${base}/batches` })),
    card({ title: "Plan", beside: h("span.muted", `with the counts of ${plural(w.totals.batches, "batch", "batches")}`) },
      linesOf(w.plan).map((line) => drawLine(line, w, base))),
    h("div.grid", card({ title: "Records a second", beside: legend(throughput) }, chart(points, throughput)),
      card({ title: "Backlog", actions: span }, chart(points, backlog))),
  ];
});

/** Cuts the plan into the runs of boxes that are in one branch, or in none. */
function linesOf(plan) {
  const lines = [];
  for (const box of plan) {
    if (!lines.length || box.branch !== lines.at(-1)[0].branch) lines.push([]);
    lines.at(-1).push(box);
  }
  return lines;
}

function drawLine(boxes, w, base) {
  const { branch } = boxes[0];
  const depth = branch?.split("/").length ?? 0;
  return h(`ol.plan.depth-${depth}`, { class: w.state, tabindex: 0, "aria-label": branch && `Branch ${branch}` }, boxes.map((box) => drawBox(box, w, base)));
}

/** The counts of what a branch or a step has dropped, where there is any. */
const dropped = (counts, branch) => [
  ["Filtered", counts.filtered], ["Rejected", counts.rejected, withQuery("rejects", { branch })], ["Duplicates", counts.duplicates, withQuery("duplicates", { branch })],
].filter(([, n]) => n > 0);

/** @returns {[string, number, string?][]} each a label, a count and the tab that lists it */
function countsOf(box, { totals: t, lag, backlog, plan }) {
  const { kind, index, branch } = box;
  const inbox = lag.reduce((sum, n) => sum + n, 0);
  const rows = t.aggregates[index];
  const ofBranch = t.branches?.find((b) => b.name === branch);
  switch (kind) {
    case "collect":
      return [["Files", t.files, "batches"], ["Read", t.read], ["Filtered", t.filtered], ["Rejected", t.rejected, "rejects"]];
    case "topic": // the later topics have one count between them
      return [[index && plan.filter((box) => box.kind === "topic").length > 2 ? "Waiting, all later" : "Waiting", index ? backlog - inbox : inbox, "partitions"]];
    case "branch":
      return [["Got", ofBranch.read], ...dropped(ofBranch, branch)];
    case "balance":
    case "explode":
      return [["Rows made", rows.made], ...dropped(rows, branch)];
    case "dedup":
      if (plan.indexOf(box) > 2) return []; // a later one's are counted with its branch, or with the explode before it
      return [["Duplicates", t.duplicates, "duplicates"], ...(t.conflicts ? [["Conflicts", t.conflicts, "duplicates?conflicts=true"]] : []), ["Accepted", t.accepted]];
    case "aggregate":
      return [["Open", rows.open, "sessions"], ["Rows made", rows.made], ...dropped(rows, branch)];
    default:
      return [["Written", (ofBranch ?? t).written, "batches"]];
  }
}

function drawBox(box, w, base) {
  const counts = countsOf(box, w);
  const role = { collect: "collector", forward: "worker" }[box.kind];
  const stuckHere = w.state === "stuck" && (box.kind === "topic" ? counts[0][1] > 0 : w.nodes.some((n) => n.trouble && n.role === role));
  return h(`li.${box.kind}`, { class: stuckHere && "warn" }, h("h3", box.kind), h(box.kind === "branch" ? "b" : "p", box.text), box.steps?.map((step) => h("p.step", step)),
    h("div.counts", counts.map(([label, n, tab]) => h(tab && n ? "a" : "div", { href: tab && n > 0 && `#${base}/${tab}` }, h("span", label), h("b", number(n))))));
}
