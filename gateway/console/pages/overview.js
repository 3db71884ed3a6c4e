// Exchanges, kinds and refusals over time.

import { VERDICTS, ranked, showActivity, total } from "../activity.js";
import { barChart } from "../chart.js";
import { html } from "../dom.js";
import { card, empty, tone } from "../parts.js";
import { count, label, number, percent, sum } from "../words.js";

/** A chart has this many colours. What ranks lower is drawn as one. */
const MAX_SERIES = 5;

export default {
  id: "overview",
  title: "Overview",
  about: "What your agents sent, what was masked, and what was stopped.",
  roles: ["auditor"],
  draw: (page) => showActivity(page, overview),
};

function overview({ periods, flows, step_minutes: minutes }) {
  const times = periods.map((period) => period.start);
  const verdicts = VERDICTS.map((verdict) => ({
    name: label(verdict),
    colour: tone(verdict),
    values: periods.map((period) => period.verdicts[verdict] ?? 0),
  })).filter(({ values }) => values.some(Boolean));
  const breakdown = (name, pick, word, none) => {
    const series = leading(periods.map(pick), word);
    return series.length ? barChart(name, times, series, 130) : none;
  };
  const kinds = ({ masked, clear }) => Object.fromEntries(ranked([masked, clear]));
  const step = minutes < 60 ? count(minutes, "minute") : count(minutes / 60, "hour");
  return [
    figures(flows),
    card("Exchanges", `By verdict. Each bar is ${step}.`, barChart("Exchanges", times, verdicts, 190)),
    html(
      "div.halves",
      card(
        "Kinds",
        "Findings in the exchanges that left.",
        breakdown(
          "Kinds",
          kinds,
          String,
          empty("try", "No findings", "No personal value was found in what left."),
        ),
      ),
      card(
        "Refusals",
        "By cause, for known agents.",
        breakdown(
          "Refusals",
          (period) => period.refusals,
          label,
          empty("good", "No refusals", "No exchange was refused."),
        ),
      ),
    ),
  ];
}

function figures(flows) {
  const all = (pick) => sum(flows.map(pick));
  const [exchanges, refused, held] = [
    all((flow) => total(flow.verdicts)),
    all((flow) => flow.verdicts.refused ?? 0),
    all((flow) => flow.verdicts.held ?? 0),
  ];
  const distinct = (field) => new Set(flows.map((flow) => flow[field]).filter(Boolean)).size;
  const figure = (name, value, note) =>
    html("div.card.figure", html("dt", name), html("dd", number(value)), html("dd.quiet", note));
  return html(
    "dl.figures",
    figure(
      "Exchanges",
      exchanges,
      `${count(distinct("agent"), "agent")}, ${count(distinct("recipient"), "recipient")}`,
    ),
    figure(
      "Values masked",
      all((flow) => total(flow.masked)),
      count(ranked(flows.map((flow) => flow.masked)).length, "kind"),
    ),
    figure(
      "Values in clear",
      all((flow) => total(flow.clear)),
      "by grant or by policy",
    ),
    figure("Refused", refused, `${percent(refused / exchanges)}, and ${number(held)} held`),
  );
}

/** A series for each of the keys with the highest counts. */
function leading(tables, word) {
  const keys = ranked(tables).map(([key]) => key);
  const series = (name, colour, own) => ({
    name,
    colour,
    values: tables.map((counts) => sum(own.map((key) => counts[key] ?? 0))),
  });
  const first = keys
    .slice(0, MAX_SERIES)
    .map((key, index) => series(word(key), `series-${index + 1}`, [key]));
  return keys.length > MAX_SERIES ? [...first, series("Others", "plain", keys.slice(MAX_SERIES))] : first;
}
