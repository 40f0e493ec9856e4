// A control total by day, with the days that stand out.

import { get } from "./api.js";
import { bars } from "./chart.js";
import { h } from "./dom.js";
import { amount, downloadButton } from "./download.js";
import { grouped, number, plural } from "./format.js";
import { banner, card, empty, link, pill, table, tabs } from "./parts.js";
import { fileLink } from "./records.js";
import { batchLink, workflowPage } from "./workflow.js";

const [shownDays, dayMillis] = [62, 86_400_000];

const after = (day, days) => new Date(Date.parse(day) + days * dayMillis).toISOString().slice(0, 10);

const fromToday = (days) => after(new Date().toISOString(), days);

const nameOf = (t) => (t.field ? t.field + (t.branch ? ` in ${t.branch}` : "") : "Records accepted");

function median(values) {
  const sorted = values.filter(Boolean).sort((a, b) => a - b);
  return sorted.length < 2 ? undefined : sorted[(sorted.length - 1) >> 1];
}

/**
 * Says how a day stands out, if it does. That is beside both the days around it and its weekday in the weeks around it,
 * so that a quiet weekend does not. The latest day may be yet to fill.
 * @param {Map<string, string>} amounts by day
 */
function judge(amounts, day, isLatest) {
  const near = (step, count) => median(Array.from({ length: 2 * count + 1 }, (_, i) => i !== count && Number(amounts.get(after(day, (i - count) * step)))));
  const times = [near(1, 7), near(7, 4)].filter(Boolean).map((usual) => Number(amounts.get(day)) / usual);
  if (!amounts.has(day)) return { tone: "bad", word: "missing" };
  if (times.length && Math.min(...times) >= 1.7) return { tone: "warn", word: `${Math.min(...times).toFixed(1)} times the usual` };
  if (times.length && Math.max(...times) <= 0.55 && !isLatest) return { tone: "warn", word: `${Number((100 * Math.max(...times)).toPrecision(2))}% of the usual` };
  return {};
}

/** Returns every day of the span that ends with one, from the first that has had records. */
function span(total, last) {
  const amounts = new Map(total.days.filter((d) => Number(d.amount) !== 0).map((d) => [d.day, d.amount]));
  const known = total.days.map((d) => d.day);
  const days = Array.from({ length: shownDays }, (_, i) => after(last, i + 1 - shownDays)).filter((day) => day >= known[0]);
  const latest = known.findLast((day) => day <= fromToday(0));
  const isDaily = known.some((day, i) => known[i + 1] === after(day, 1)); // or else a day with no record is usual
  return days.map((day) => {
    if (!isDaily && !known.includes(day)) return { day, amount: "0" };
    const isZero = known.includes(day) && !amounts.has(day);
    return { day, amount: amounts.get(day) ?? "0", ...(isZero ? { tone: "warn", word: "adds up to 0" } : judge(amounts, day, day === latest)) };
  });
}

/** The chart ends with the latest day that is not mistyped for the future, or with yesterday if the feed has just stopped. */
function lastDay(known) {
  const [latest, yesterday] = [known.findLast((day) => day <= fromToday(1)) ?? known.at(-1), fromToday(-1)];
  return latest < yesterday && latest >= fromToday(-14) ? yesterday : latest;
}

/** Makes one of the missing days that follow each other. */
const inRuns = (days) => days.flatMap((d, i) => {
  if (!d.word || (d.word === "missing" && days[i - 1]?.word === "missing")) return [];
  const run = d.word === "missing" ? [...days.slice(i), {}].findIndex((other) => other.word !== "missing") : 1;
  return { ...d, until: run > 1 && days[i + run - 1].day };
});

export const totalsPage = workflowPage("Totals", async (page, base) => {
  const { totals } = await get(`${base}/days`);
  const total = totals.find((t) => nameOf(t) === page.query.total) ?? totals[0];
  const known = total.days.map((d) => d.day);
  const last = known.includes(page.query.to) ? page.query.to : lastDay(known);
  const days = last ? span(total, last) : [];
  const [earlier, later] = [known.findLast((day) => day < days[0].day), known.findLast((day) => day > last && day <= after(last, shownDays)) ?? known.find((day) => day > last)];
  const open = (d) => page.href({ day: d.day });
  const odd = inRuns(days);
  const actions = [
    earlier && h("a.button", { href: page.href({ to: earlier, day: "" }) }, "Earlier"), later && h("a.button", { href: page.href({ to: later, day: "" }) }, "Later"),
    downloadButton("days", () => total.days, (d) => [["day", d.day], [nameOf(total), amount(d.amount)]]),
  ];
  const dayTable = (some) => table(some, [["Day", (d) => [link(open(d), d.day), d.until && ` to ${d.until}`]], [nameOf(total), (d) => grouped(d.amount), "number"], ["Note", (d) => d.word && pill(d.word, d.tone), "wide"]]);
  return [
    totals.length > 1 && tabs("Totals", nameOf(total), totals.map((t) => [nameOf(t), page.href({ total: nameOf(t), to: "", day: "" })])),
    card({ title: `${nameOf(total)}, by day`, actions },
      h("p.muted", total.field ? "What has passed the steps and dedup, as corrections have left it, " : "As corrections have left them, ",
        total.dated_by ? `by the records' ${total.dated_by} in UTC.` : "by the day of their batch in UTC.", totals.length === 1 && " To chart an amount by its records' own dates, name it in audit.totals."),
      total.left_out > 0 && banner("warn", `${plural(total.left_out, "batch", "batches")} of an earlier release kept no days, and are left out.`),
      Number(total.others) !== 0 && banner("warn", `${grouped(total.others)} more is spread over too many days to keep apart.`),
      days.length ? bars(days.map((d) => ({ label: d.day, value: Number(d.amount), text: [grouped(d.amount), d.word].filter(Boolean).join(", "), tone: d.tone, href: open(d) }))) : empty("No record has counted yet.")),
    page.query.day && await dayCard(base, total, page.query.day),
    odd.length > 0 && card("Days that stand out", dayTable(odd)),
    days.length > 0 && card("All days", dayTable(days.toReversed())),
  ];
});

async function dayCard(base, { field, branch }, day) {
  const { batches, more } = await get(`${base}/days/${encodeURIComponent(day)}`, { field, branch });
  return card(`The batches behind ${day}`, (more || batches.length > 100) && h("p.muted", "These are the latest 100."),
    batches.length ? table(batches.slice(0, 100), [
      ["Batch", (b) => batchLink(base, b.batch)], ["Added", (b) => grouped(b.amount), "number"],
      ["Files", (b) => b.first_file && [fileLink(base, b.first_file), b.files > 1 && ` and ${number(b.files - 1)} more`], "wide"],
    ]) : empty("None has added to that day. Its file may not have come, or may be among the ", link(`#${base}/rejects`, "rejects"), "."));
}
