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

/** @typedef {[string, number, string?]} Count a label, a count and the tab that lists it */

const ifAny = (counts) => counts.filter(([, n]) => n > 0);

/** Returns the aggregate that a box's rows go on to, if they do. Its rejects are in their account. */
function aggregateAfter(box, plan) {
  const next = plan.slice(plan.indexOf(box) + 1).find((other) => !["topic", "dedup"].includes(other.kind));
  return next?.kind === "aggregate" && next.branch === box.branch ? next : undefined;
}

/** @returns {[Count[], Count[]]} those of the box's own step, and those of the steps that follow it */
function countsOf(box, { totals: t, lag, backlog, plan }) {
  const { kind, index, branch } = box;
  const part = (name) => t.parts?.[name] ?? 0;
  const turnedAway = (aggregate) => (aggregate ? part(`turned away by ${aggregate.name}`) : 0);
  const [rejects, duplicates] = ["rejects", "duplicates"].map((tab) => withQuery(tab, { branch }));
  const dropped = (counts) => ifAny([["Filtered", counts.filtered], ["Rejected", counts.rejected - turnedAway(aggregateAfter(box, plan)), rejects], ["Duplicates", counts.duplicates, duplicates]]);
  const [inbox, rows, ofBranch] = [lag.reduce((sum, n) => sum + n, 0), t.aggregates[index], t.branches?.find((b) => b.name === branch)];
  const first = plan[2]?.kind === "dedup" ? plan[2] : undefined;
  const beforeDedup = { filtered: part("filtered before dedup"), rejected: part("rejected before dedup") };
  const rest = { filtered: t.filtered - beforeDedup.filtered, rejected: t.rejected - beforeDedup.rejected - part("unreadable") - part("rejected by dedup") };
  switch (kind) {
    case "collect":
      return [
        [["Files", t.files, "batches"], ...ifAny([["Duplicate files", t.duplicate_files, "duplicates"]]), ["Read", t.read], ["Unreadable", part("unreadable"), "rejects"]],
        first ? ifAny([["Filtered", beforeDedup.filtered], ["Rejected", beforeDedup.rejected, "rejects"]]) : dropped(rest),
      ];
    case "topic": // the later topics have one count between them
      return [[[index && plan.filter((box) => box.kind === "topic").length > 2 ? "Waiting, all later" : "Waiting", index ? backlog - inbox : inbox, "partitions"]], []];
    case "dedup":
      if (box !== first) return [[], []]; // a later one's are counted with its branch, or with the step that made the rows
      return [[["Duplicates", t.duplicates, "duplicates"], ...ifAny([["Conflicts", t.conflicts, "duplicates?conflicts=true"], ["Rejected", part("rejected by dedup"), "rejects"]])], dropped(rest)];
    case "branch":
      return [[["Got", ofBranch.read]], dropped(ofBranch)];
    case "aggregate":
      return [[["Open", rows.open, "sessions"], ["Rows made", rows.made], ...ifAny([["Rejected", turnedAway(box), rejects]])], dropped(rows)];
    case "balance":
    case "explode":
      return [[["Rows made", rows.made]], dropped(rows)];
    default: {
      const routed = plan.filter((other) => other.branch === branch).flatMap((other) => other.routes ?? []).reduce((sum, route) => sum + part(route.label), 0);
      return [[["Written", (ofBranch ?? t).written - routed, withQuery("rows", { output: branch ?? "forward" })]], []];
    }
  }
}

function drawBox(box, w, base) {
  const [own, ofSteps] = countsOf(box, w);
  const routes = (box.routes ?? []).map((route) => [`Written to ${route.to}`, w.totals.parts?.[route.label] ?? 0, withQuery("rows", { output: route.label })]);
  const role = { collect: "collector", forward: "worker" }[box.kind];
  const stuckHere = w.state === "stuck" && (box.kind === "topic" ? own[0][1] > 0 : w.nodes.some((n) => n.trouble && n.role === role));
  const counts = (some) => h("div.counts", some.map(([label, n, tab]) => h(tab && n ? "a" : "div", { href: tab && n > 0 && `#${base}/${tab}` }, h("span", label), h("b", number(n)))));
  return [
    h(`li.${box.kind}`, { class: stuckHere && "warn" }, h("h3", box.kind), h(box.kind === "branch" ? "b" : "p", box.text), counts(box.steps ? own : [...own, ...ofSteps])),
    box.steps && h("li.steps", h("h3", "steps"), box.steps.map((step) => h("p.step", step)), counts([...ofSteps, ...routes])),
  ];
}
