// Where the time went in a batch.

import { get, numeric } from "./api.js";
import { legend } from "./chart.js";
import { h } from "./dom.js";
import { ago, number, plural, seconds } from "./format.js";
import { banner, card, empty, link, table, tile } from "./parts.js";
import { batchLink, workflowPage } from "./workflow.js";

const uses = [
  { name: "working", label: "working", tone: "info" }, { name: "queued", label: "waiting for a core", tone: "warn" },
  { name: "committing", label: "committing", tone: "good" }, { name: "publishing", label: "publishing", tone: "bad" },
];

const verdicts = { yes: ["good", "Yes."], no: ["warn", "No."], unclear: ["info", "It cannot be told."] };

export const scalePage = workflowPage("Scale", async (page, base) => {
  const s = await get(`${base}/scale`, { batch: page.query.batch });
  if (!s.batch) return card("Scale", empty("No recent batch has read any records."));
  const took = numeric(s.batch.seconds);
  const [tone, verdict] = verdicts[s.advice.helps];
  // A worker's partitions run side by side, so the mean of one compares with the batch's time.
  const rows = s.stages.flatMap((stage, i) => s.workers.map((worker) => ({ stage, i, worker, mean: (use) => numeric(worker.stages[i][use.name]) / worker.partitions })));
  const bar = (parts) => h("div.stacked", parts.map(([time, tone]) => h("span", { class: tone, share: time / took })));
  const collector = [["Checks the new files", numeric(s.checking)], [`Reads them${s.readers ? `, through ${plural(s.readers, "worker")}` : ""}, while the stages run`, numeric(s.reading)]];
  return [
    card({ title: "Would more workers help?", beside: h("span.muted", "going by ", batchLink(base, s.batch.batch, `batch ${s.batch.batch}`), !page.query.batch && ", the slowest of the latest") },
      banner(tone, h("b", verdict), " ", s.advice.why),
      h("div.tiles", tile("Took", seconds(took)), tile("Records", s.batch.records), tile("Records/s", s.batch.records / took), tile("Workers", s.workers.length))),
    card("The collector", table(collector, [["Phase", ([name]) => name, "text"], ["Took", ([, time]) => seconds(time), "number"], ["Share of the batch", ([, time]) => bar([[time, "info"]]), "half"]])),
    card({ title: "Stages", beside: legend(uses, "block") }, h("p.muted", "The mean for one of the worker's partitions. For the rest of the time it waited for records."),
      table(rows, [
        ["Stage", (r) => `${r.i + 1}. ${r.stage}`, "text"], ["Worker", (r) => r.worker.name, "text"],
        ...uses.map((use) => [use.label[0].toUpperCase() + use.label.slice(1), (r) => seconds(r.mean(use)), "number"]),
        ["Share of the batch", (r) => bar(uses.map((use) => [r.mean(use), use.tone])), "half"],
      ])),
    h("div.grid",
      card("Workers", table(s.workers, [
        ["Worker", (w) => w.name, "text"], ["Partitions", (w) => w.partitions, "number"], ["Cores", (w) => w.cores, "number"], ["In stages", (w) => `${Math.round(100 * numeric(w.busy))}% of its cores`, "number"],
      ])),
      card("Latest batches", table(s.recent, [
        ["Batch", (b) => link(page.href({ batch: b.batch }), b.batch)], ["Began", (b) => ago(b.began)], ["Records", (b) => number(b.records), "number"], ["Took", (b) => seconds(numeric(b.seconds)), "number"],
      ], "None of the latest has read any records."))),
  ];
});
