// The counts behind the overview and the map, kept current, and the choice of their span.

import { get } from "./api.js";
import { fill, html } from "./dom.js";
import { banner, card, empty } from "./parts.js";
import { moment, sum } from "./words.js";

export const SPANS = {
  hour: { name: "1 hour", hours: 1 },
  day: { name: "24 hours", hours: 24 },
  week: { name: "7 days", hours: 168 },
};
export const VERDICTS = ["forwarded", "observed", "held", "refused"];

export const total = (counts) => sum(Object.values(counts));
export const spanOf = (query) => (Object.hasOwn(SPANS, query.get("span")) ? query.get("span") : "day");

/** Adds up tables of counts, and ranks their keys. */
export function ranked(tables) {
  const totals = new Map();
  for (const [key, amount] of tables.flatMap(Object.entries))
    totals.set(key, (totals.get(key) ?? 0) + amount);
  return [...totals].sort(([, one], [, other]) => other - one);
}

export function spanPicker({ query, choose }) {
  const option = ([span, { name }]) =>
    html(
      "button",
      {
        "aria-pressed": String(span === spanOf(query)),
        "data-key": span,
        onclick: () => choose("span", span),
      },
      name,
    );
  return html("div.segments", { role: "group", "aria-label": "Span" }, Object.entries(SPANS).map(option));
}

/** Fills the page with what `draw` makes of the activity, whenever that has changed. */
export function showActivity(page, draw) {
  const span = spanOf(page.query);
  let shown;
  fill(page.tools, spanPicker(page));
  return page.live(async () => {
    const activity = await get("/v1/activity", { span });
    const { flows, partial } = activity;
    if (shown !== (shown = JSON.stringify(activity))) {
      fill(page.body, partial && progress(partial), flows.length ? draw(activity) : !partial && idle(span));
    }
    return Boolean(partial);
  });
}

function progress({ since, until }) {
  return banner(
    "plain",
    "Still counting",
    `So far these figures cover ${moment(since)} to ${moment(until)}.`,
  );
}

function idle(span) {
  const advice = [
    "Put an agent behind the gateway with ",
    html("code", "maskgate run -- COMMAND"),
    ", and its traffic shows here.",
  ];
  return card(
    null,
    null,
    empty("exchanges", `No exchanges in the last ${SPANS[span].name.replace("1 ", "")}`, advice),
  );
}
