// The map of a workflow's partitions on its workers.

import { h } from "./dom.js";
import { ago, compact, number, plural, ranges } from "./format.js";
import { banner, card, pill, table } from "./parts.js";
import { workflowPage } from "./workflow.js";

export const partitionsPage = workflowPage("Partitions", (page, base, w) => {
  const workers = w.nodes.filter((n) => n.role === "worker").sort((a, b) => a.name.localeCompare(b.name));
  const unowned = [...w.lag.keys()].filter((p) => !workers.some((n) => n.partitions?.includes(p)));
  const average = w.load.reduce((sum, n) => sum + n, 0) / w.partitions;
  return [
    h("p.muted", "A bar shows a partition's records in the latest batch, beside the largest.",
      average > 0 && ` That has ${(Math.max(...w.load) / average).toFixed(1)} times the average.`),
    h("div.grid", workers.map((n) => workerCard(n, w)), unowned.length > 0 && card("No worker", h("ul.partitions", unowned.map((p) => cell(p, w, "bad"))))),
    h("div.grid",
      card("Collectors", table(w.nodes.filter((n) => n.role === "collector"), [
        ["Node", (n) => n.name], ["State", (n) => [pill(stateOf(n)), n.trouble && h("div.toned.bad", n.trouble)], "wide"],
      ], "No collector is watching. Batches begin when one is run.")),
      card("Recent rebalances", table(w.rebalances, [
        ["When", (m) => ago(m.at)], ["Partitions", (m) => ranges(m.partitions)], ["From", (m) => m.from], ["To", (m) => m.to],
      ], "No partition has moved since this node started."))),
  ];
});

const stateOf = (n) => (n.trouble ? "failing" : !n.heard ? "no gossip" : n.restores ? "restoring" : n.active ? "active" : "standby");

function workerCard(n, w) {
  const owned = n.partitions ?? [];
  const warming = Object.keys(n.restores ?? {}).map(Number).filter((p) => !owned.includes(p));
  return card({ title: n.name, beside: [pill(stateOf(n)), h("span.muted", [n.node_type, plural(owned.length, "partition"), `${number(n.lag)} waiting`].filter(Boolean).join(" · "))] },
    n.trouble && banner("bad", n.trouble),
    h("ul.partitions", owned.map((p) => cell(p, w, "info", n.restores?.[p])), warming.map((p) => cell(p, w, "", n.restores[p]))),
    n.standby && h("p.muted", `Keeps warm: ${ranges(n.standby)}`));
}

function cell(p, w, tone, restore) {
  const hot = w.hot_partition?.partition === p;
  return h("li", { class: hot && tone === "info" ? "warn" : tone, "data-key": p, title: `${number(w.load[p])} records in the latest batch, ${number(w.lag[p])} waiting` },
    h("span", h("b", p), hot && " hot"),
    h("span.muted", restore ? `restoring ${restore.percent}%, ${restore.seconds_left} s left` : `${compact(w.lag[p])} waiting`),
    h("span.bar", { share: restore ? restore.percent / 100 : w.load[p] / Math.max(1, ...w.load) }));
}
