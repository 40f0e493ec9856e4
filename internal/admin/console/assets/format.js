// Numbers and times, for people.

import { h } from "./dom.js";

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });

/** @param {number} [n] */
export const number = (n) => whole.format(n ?? 0);

/** @param {number} n */
export const compact = (n) => brief.format(n);

/** A figure for a small space: exact while that fits. */
export const figure = (n = 0) => (n < 1e7 && (n >= 10 || Number.isInteger(n)) ? number(n) : compact(n));

export const plural = (n, word, words = `${word}s`) => `${number(n)} ${n === 1 ? word : words}`;

/** Writes 1h0m0s as 1h. */
export const durations = (text) => text.replace(/(?<=m)0s/g, "").replace(/(?<=h)0m/g, "");

export function bytes(n) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, n)) / 3));
  return `${Number((n / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** All times are in UTC, as those of logs and output files are. */
export const moment = (text) => (text ? `${new Date(text).toISOString().slice(0, 19).replace("T", " ")} UTC` : "–");

export const clock = (text) => new Date(text).toISOString().slice(11, 19);

/** Says how long ago or ahead a time is, with the time itself as a tip. */
export function ago(text) {
  if (!text) return "–";
  const ahead = (new Date(text) - Date.now()) / 1000;
  const [unit, size] = [["day", 86400], ["hour", 3600], ["minute", 60]].find(([, size]) => Math.abs(ahead) >= size) ?? ["second", 1];
  return h("time", { datetime: text, title: moment(text) }, Math.abs(ahead) < 2 ? "now" : relative.format(Math.trunc(ahead / size), unit));
}

/** Writes sorted numbers as 0–3, 7. */
export const ranges = (numbers) =>
  numbers.map((n, i) => (numbers[i - 1] !== n - 1 ? `, ${n}` : numbers[i + 1] !== n + 1 ? `–${n}` : "")).join("").slice(2);

export const excerpt = (text = "", most = 300) => (text.length > most ? `${text.slice(0, most)}…` : text);

/** Groups the digits of an exact decimal, and rounds nothing. */
export const grouped = (text) => text.replace(/^-?\d+/, (digits) => digits.replace(/\B(?=(\d{3})+$)/g, ","));

export const seconds = (n) => (n < 1 ? `${Math.round(1000 * n)} ms` : `${n < 100 ? Number(n.toPrecision(3)) : number(n)} s`);

/** A time as the clocks of a zone have it, like 2026-03-01 00:00. */
export const inZone = (text, timeZone) => new Date(text).toLocaleString("sv", { timeZone, dateStyle: "short", timeStyle: "short" });
