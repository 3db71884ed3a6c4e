// Stacked bars over time. Widths are percentages, so a chart fits any width and its text keeps its size.

import { fill, html, svg } from "./dom.js";
import { clock, compact, number, sum, weekday } from "./words.js";

const TICKS = 4;
const DAY_MS = 86_400_000;
/** The bar that is pointed at in each chart, which outlasts a redraw. */
const pointed = new Map();

/** Each of `series` has a `name`, a `colour` class, and `values` with one for each of `times`. */
export function barChart(name, times, series, height) {
  const totals = times.map((_, index) => sum(series.map(({ values }) => values[index])));
  const top = ceiling(Math.max(...totals));
  const y = (value) => height * (1 - value / top);
  const x = (index) => `${(100 * index) / times.length}%`;
  const when = Date.parse(times.at(-1)) - Date.parse(times[0]) > DAY_MS ? weekday : clock;

  const rule = (value) => [
    svg("line", { x2: "100%", y1: y(value), y2: y(value) }),
    svg("text", { x: -10, y: y(value) + 4, "text-anchor": "end" }, compact(value)),
  ];
  const tick = (_, step) => {
    const index = Math.floor(((step + 0.5) * times.length) / TICKS);
    return svg("text", { x: x(index + 0.5), y: height + 20, "text-anchor": "middle" }, when(times[index]));
  };
  const bar = (_, index) => {
    let reached = 0;
    return series
      .filter(({ values }) => values[index])
      .map(({ colour, values }) => {
        const [from, to] = [y(reached), y((reached += values[index]))];
        const size = Math.max(from - to - 0.5, 1);
        return svg(`rect.bar.${colour}`, {
          x: x(index + 0.14),
          width: x(0.72),
          y: from - size,
          height: size,
          rx: 1.5,
        });
      });
  };
  const cursor = svg("rect.cursor", { width: x(1), height });
  const plot = svg(
    "svg",
    { height, "aria-hidden": "true" },
    cursor,
    [0, top / 2, top].map(rule),
    times.map(bar),
    Array.from({ length: TICKS }, tick),
  );

  const tip = html("div.tip", { "aria-live": "polite" });
  const point = (wanted) => {
    const index = Math.min(Math.max(wanted, 0), times.length - 1);
    pointed.set(name, index);
    cursor.setAttribute("x", x(index));
    tip.classList.toggle("left", index > times.length / 2);
    fill(
      tip,
      html("b", `From ${when(times[index])}`),
      series.map((one) => key(one, one.values[index])),
    );
  };
  const onpointermove = ({ clientX }) => {
    const { left, width } = plot.getBoundingClientRect();
    point(Math.floor(((clientX - left) / width) * times.length));
  };
  const onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
    if (!step) return;
    event.preventDefault();
    point(pointed.get(name) + step);
  };
  point(pointed.get(name) ?? Infinity);
  const attributes = {
    tabindex: 0,
    role: "group",
    "aria-label": `${name}. The arrow keys read each bar.`,
    "data-key": name,
  };
  return [
    html("div.chart", { ...attributes, onpointermove, onkeydown }, plot, tip),
    html(
      "div.legend",
      series.map((one) => key(one, sum(one.values))),
    ),
  ];
}

const key = ({ name, colour }, value) =>
  html("span.key", html(`i.${colour}`), name, " ", html("b", number(value)));

/** A round and even number that is at least `value`. */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  const steps = unit === 1 ? [2, 4, 6, 8, 10] : [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10];
  return steps.map((step) => Math.round(step * unit)).find((round) => round >= value);
}
