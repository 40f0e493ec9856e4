// What a workflow's pages share.

import { get, isWorkflowAdmin, numeric, path } from "./api.js";
import { flush } from "./closing.js";
import { h } from "./dom.js";
import { banner, button, heading, link, pill, problem, progress, tabs } from "./parts.js";

const tabNames = ["Flow", "Rows", "Periods", "Sessions", "Totals", "Batches", "Rejects", "Duplicates", "Corrections", "Scale", "Partitions"];

/** Where each kind of problem has its cause, and its remedy if the console has one. */
const places = (base) => ({
  log: ["#/nodes", "See the nodes"], node: ["#/nodes", "See the nodes"], failing: [`#${base}/partitions`, "See its work"],
  workers: [`#${base}/partitions`, "See the partitions"], batch: [`#${base}/partitions`, "See the partitions"], rescale: [`#${base}/partitions`, "See the partitions"],
  hot: [`#${base}/scale`, "See where the time goes"], file: [`#${base}/rejects`, "See why, and the ways on"], gap: [`#${base}/batches`, "See the gaps"],
});

/** @param {object} w a workflow's standing */
export function problems(w) {
  const base = path`/workflows/${w.workflow}`;
  return [
    w.diagnoses.map((d) => problem(w.state === "stuck" ? "bad" : "warn", d.text, d.remedy, link(...places(base)[d.kind]))),
    w.correcting && h("div.banner.info.working", link(`#${base}/corrections`, `A correction by ${w.correcting.by} is under way`), progress(numeric(w.correcting.share) || undefined)),
  ];
}

export const batchLink = (base, number, text = number) => link(`#${base}/batches/${number}`, text);

/**
 * Makes a page with the workflow's heading and tabs.
 * @param {string} tab
 * @param {(page: import("./parts.js").Page, base: string, w: object) => any} body is given the workflow's path and its standing
 */
export const workflowPage = (tab, body) => async (page) => {
  const base = path`/workflows/${page.names[0]}`;
  const w = await get(base);
  const links = tabNames.map((name, i) => [name, `#${base}${i ? `/${name.toLowerCase()}` : ""}`]);
  const draw = async () => body(page, base, w);
  const refused = (error) => (error.status || !("status" in error) ? banner("bad", error.message) : Promise.reject(error));
  return [
    heading(w.workflow, pill(w.state), isWorkflowAdmin(w.workflow) && w.totals.open_sessions > 0 && button("Flush…", () => flush(base, w))),
    tabs("Workflow", tab, links), problems(w),
    w.as_of && (w.state !== "unknown" || tab === "Flow") && await draw().catch(refused),
  ];
};
