// What a workflow's pages share.

import { call, get, isWorkflowAdmin, path } from "./api.js";
import { ask } from "./dialog.js";
import { plural } from "./format.js";
import { banner, button, heading, pill, tabs } from "./parts.js";

/** @param {object} w a workflow's standing */
export const problems = (w) => w.problems.map((text) => banner(w.state === "stuck" ? "bad" : "warn", text));

/**
 * Makes a page with the workflow's heading and tabs.
 * @param {string} tab
 * @param {(page: import("./parts.js").Page, base: string, w: object) => any} body is given the workflow's path and its standing
 */
export const workflowPage = (tab, body) => async (page) => {
  const base = path`/workflows/${page.names[0]}`;
  const w = await get(base);
  const links = ["Flow", "Partitions", "Batches", "Rejects", "Duplicates", "Sessions"].map((name, i) => [name, `#${base}${i ? `/${name.toLowerCase()}` : ""}`]);
  const draw = async () => body(page, base, w);
  return [
    heading(w.workflow, pill(w.state), isWorkflowAdmin(w.workflow) && w.totals.open_sessions > 0 && button("Flush…", () => flush(base, w))),
    tabs("Workflow", tab, links), problems(w),
    w.as_of && (w.state !== "unknown" || tab === "Flow") && await draw().catch((error) => banner("bad", error.message)),
  ];
};

const flush = (base, w) => ask({
  title: `Flush ${w.workflow}?`, danger: true,
  text: `This closes ${plural(w.totals.open_sessions, "open session")} and publishes their rows. Further records for them start new rows.`,
  answers: { Flush: async () => `Flushed, and wrote ${plural((await call(`POST ${base}/flush`)).written, "row")}.` },
});
