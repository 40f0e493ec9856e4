// The live trace of jobs.

import { open, withQuery } from "./api.js";
import { h } from "./dom.js";
import { clock, excerpt } from "./format.js";
import { jobPath } from "./operations.js";
import { banner, button, card, heading, link, pill, search, table } from "./parts.js";

const keptEvents = 200;

/** Reads events into page.kept until the page is left. */
async function follow({ kept, query: { queue, handler }, left }) {
  for (let serial = 0; !left.aborted; await new Promise((wake) => setTimeout(wake, 2000))) {
    try {
      const reader = (await open(`GET ${withQuery("/events", { queue, handler })}`, undefined, { signal: left })).body.pipeThrough(new TextDecoderStream()).getReader();
      Object.assign(kept, { live: true, failure: null });
      for (let part, rest = ""; !(part = await reader.read()).done; ) {
        const lines = (rest + part.value).split("\n");
        rest = lines.pop();
        const fresh = lines.slice(-keptEvents).map((line) => ({ ...JSON.parse(line), serial: serial++ }));
        if (!kept.frozen) kept.events = [...fresh.reverse(), ...kept.events].slice(0, keptEvents);
      }
    } catch (error) {
      kept.failure = error.message;
    }
    kept.live = false;
  }
}

export function eventsPage(page) {
  const { kept } = page;
  if (!kept.events) {
    kept.events = [];
    follow(page);
  }
  const freeze = () => {
    kept.frozen = !kept.frozen;
    page.redraw();
  };
  return [
    heading("Live trace", pill(kept.frozen ? "frozen" : kept.live ? "active" : "connecting"), button(kept.frozen ? "Go on" : "Freeze", freeze)),
    kept.failure && banner("bad", kept.failure),
    card({ title: `The latest ${keptEvents} events`, actions: search(page, { queue: "Queue", handler: "Handler" }, "Filter") }, table(kept.events, [
      ["Time, UTC", (e) => clock(e.at)], ["Event", (e) => pill(e.event)], ["Queue", (e) => e.queue], ["Job", (e) => link(`#${jobPath(e)}`, e.label ?? e.id)],
      ["Details", (e) => [
        e.attempt && `Attempt ${e.attempt} on ${e.worker}${e.seconds ? `, ${Number(e.seconds).toFixed(3)} s` : ""}`, e.error && h("div.toned.bad", excerpt(e.error, 200)),
      ], "wide"],
    ], "Nothing has happened since this page was opened.", (e) => e.serial)),
  ];
}
