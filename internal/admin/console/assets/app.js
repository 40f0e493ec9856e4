// Finds the page for an address, and keeps it up to date.

import { get, me, seesAny, withQuery } from "./api.js";
import { batchPage, batchesPage, tracePage } from "./batches.js";
import { h, update } from "./dom.js";
import { eventsPage } from "./events.js";
import { flowPage } from "./flow.js";
import { duplicatesPage, sessionsPage } from "./inspectors.js";
import { jobPage, jobsPage } from "./jobs.js";
import { nodesPage, overviewPage } from "./overview.js";
import { partitionsPage } from "./partitions.js";
import { banner, empty, link } from "./parts.js";
import { queuesPage } from "./queues.js";
import { rejectsPage } from "./rejects.js";
import { schedulePage, schedulesPage } from "./schedules.js";
import { changesPage } from "./settings.js";

const sections = { Overview: "#/", Queues: "#/queues", Schedules: "#/schedules", "Live trace": "#/events", Nodes: "#/nodes" };

/** Each has a path, a section, a function that draws it, and the seconds between its refreshes. */
const routes = [
  ["/", "Overview", overviewPage, 2],
  ["/workflows/*", "Overview", flowPage, 2],
  ["/workflows/*/partitions", "Overview", partitionsPage, 2],
  ["/workflows/*/batches", "Overview", batchesPage, 3],
  ["/workflows/*/batches/*", "Overview", batchPage, 5],
  ["/workflows/*/trace", "Overview", tracePage, 600],
  ["/workflows/*/rejects", "Overview", rejectsPage, 5],
  ["/workflows/*/duplicates", "Overview", duplicatesPage, 10],
  ["/workflows/*/sessions", "Overview", sessionsPage, 30],
  ["/queues", "Queues", queuesPage, 2],
  ["/queues/*", "Queues", jobsPage, 3],
  ["/queues/*/changes", "Queues", changesPage, 5],
  ["/queues/*/jobs/*", "Queues", jobPage, 2],
  ["/schedules", "Schedules", schedulesPage, 5],
  ["/schedules/*", "Schedules", schedulePage, 5],
  ["/events", "Live trace", eventsPage, 0.5],
  ["/nodes", "Nodes", nodesPage, 2],
];
const noRoute = ["", "", async () => [h("h1", "Not found"), empty("There is no such page. ", link("#/", "Go to the overview"))], 600];

const main = document.querySelector("main");
let visit = { controller: new AbortController() };

/** Unlike decodeURIComponent, it takes a stray % as it is. */
const decode = (part) => new URLSearchParams(`part=${part.replaceAll("+", "%2B")}`).get("part");

function navigate() {
  const [address, text] = location.hash.slice(1).split("?");
  const match = ([pattern]) => new RegExp(`^${pattern.replaceAll("*", "([^/]+)")}$`).exec(address || "/");
  const route = routes.find(match) ?? noRoute;
  const query = Object.fromEntries(new URLSearchParams(text));
  visit.controller.abort();
  clearTimeout(visit.timer);
  visit = { route, address, moved: address !== visit.address, controller: new AbortController(), turn: 0 };
  visit.page = {
    names: (match(route) ?? []).slice(1).map(decode), query, picked: new Set(), kept: {}, left: visit.controller.signal, redraw: draw,
    href: (changes) => withQuery(`#${address}`, { ...query, ...changes }),
  };
  showHeader();
  draw();
}

function showHeader() {
  const shown = Object.entries(sections).filter(([name]) => !me.name || seesAny("queues") || ["Overview", "Nodes"].includes(name));
  update(document.querySelector("header nav"), shown.map(([name, href]) => h("a", { href, "aria-current": name === visit.route[1] && "page" }, name)));
  const limited = Object.entries({ queue: me.queues, workflow: me.workflows }).flatMap(([kind, roles]) => Object.entries(roles).map(([name, role]) => `${role} of ${kind} ${name}`));
  const roles = [me.role, limited.length > 2 ? `roles in ${limited.length} queues and workflows` : limited].flat().filter(Boolean).join(", ");
  Object.assign(document.getElementById("who"), { textContent: me.name === roles ? me.name : `${me.name} (${roles})`, title: limited.join("\n") });
}

async function draw() {
  const current = visit;
  const [turn, began] = [++current.turn, Date.now()];
  const [, , drawPage, seconds] = current.route;
  clearTimeout(current.timer);
  let content, failure;
  try {
    if (!me.name) Object.assign(me, await get("/me"));
    content = await drawPage(current.page);
  } catch (error) {
    failure = error.message;
  }
  if (current !== visit || turn !== current.turn) return;
  show(content, failure);
  // A slow answer is asked for less often, and nothing is asked for while nobody looks.
  const again = () => (document.hidden ? (current.timer = setTimeout(again, 500)) : draw());
  current.timer = setTimeout(again, Math.max(1000 * (failure ? 3 : seconds), 2 * (Date.now() - began)));
}

function show(content, failure) {
  const stale = Boolean(failure && visit.shown);
  showHeader();
  update(document.getElementById("failure"), failure && banner("bad", failure, stale && " What is shown below is out of date."));
  if (main.classList.toggle("stale", stale)) return;
  update(main, content);
  document.title = [main.querySelector("h1")?.textContent, "Weir"].filter(Boolean).join(" · ");
  if (!visit.shown && (visit.moved || visit.page.query.from)) scrollTo(0, 0);
  if (!visit.shown && location.hash && document.activeElement === document.body) main.focus({ preventScroll: true });
  visit.shown = !failure;
}

document.getElementById("skip").onclick = () => main.focus();
addEventListener("hashchange", navigate);
addEventListener("changed", () => {
  visit.page.picked.clear();
  draw();
});
navigate();
