// Numbers, times and keywords as people read them.

import { now } from "./api.js";
import { html } from "./dom.js";

const UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
];
const dates = (options) => {
  const format = new Intl.DateTimeFormat(undefined, options);
  return (time) => format.format(new Date(time));
};

export const number = new Intl.NumberFormat().format;
export const compact = new Intl.NumberFormat(undefined, { notation: "compact" }).format;
export const percent = new Intl.NumberFormat(undefined, { style: "percent", maximumFractionDigits: 1 })
  .format;
export const date = dates({ dateStyle: "medium" });
export const clock = dates({ timeStyle: "short" });
export const weekday = dates({ weekday: "short", hour: "numeric" });
export const moment = dates({
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
  second: "2-digit",
});

export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;
export const sum = (numbers) => numbers.reduce((total, one) => total + one, 0);
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const label = (keyword) => capital(keyword.replaceAll("_", " "));

/** Such as "in 3 hours", with the exact time on hover. */
export function relative(time) {
  const seconds = (Date.parse(time) - now()) / 1000;
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? [];
  const near = seconds > 30 ? "within a minute" : "just now";
  const text = unit ? new Intl.RelativeTimeFormat("en").format(Math.round(seconds / size), unit) : near;
  return html("time", { datetime: time, title: moment(time) }, text);
}

/** The API sets names in backticks. */
export function sentence(message) {
  return capital(message)
    .split("`")
    .map((part, index) => (index % 2 ? html("code", part) : part));
}
