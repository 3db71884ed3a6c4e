// The live list of exchanges.

import { SPANS, VERDICTS, ranked, spanOf, spanPicker } from "../activity.js";
import { get, now } from "../api.js";
import { fill, html } from "../dom.js";
import { badge, button, card, chip, chips, empty, field, pair, select, table, unread } from "../parts.js";
import { label, moment } from "../words.js";
import { isClear, openExchange } from "./exchange.js";

const PAGE_SIZE = 50;
/** Each look goes back this far before the last, since a record is listed only once it is on disk. */
const OVERLAP_MS = 15_000;
const HOUR_MS = 3_600_000;

export default {
  id: "exchanges",
  title: "Exchanges",
  about: "The signed record of each exchange, newest first. It holds no personal value.",
  roles: ["auditor"],
  draw,
};

async function draw(page) {
  const chosen = Object.fromEntries(
    ["agent", "recipient", "verdict", "subject"].map((name) => [name, page.query.get(name)]),
  );
  const start = now() - SPANS[spanOf(page.query)].hours * HOUR_MS;
  const read = async (since, after) => {
    const query = {
      ...chosen,
      event: "exchange",
      newest_first: true,
      since: new Date(since).toISOString(),
      after,
      limit: PAGE_SIZE,
    };
    const { items, next } = await get("/v1/attestations", query);
    return { records: items.map((item) => item.record), hasMore: Boolean(next) };
  };
  const list = html("div");
  const toggle = html(
    "button.button.live",
    { "aria-pressed": "true", onclick: () => setLive(!isLive()) },
    "Live",
  );
  const isLive = () => toggle.ariaPressed === "true";
  const setLive = (is) => (toggle.ariaPressed = String(is));
  let [shown, lookedAt] = [null, null];

  const show = (records, hasMore) => {
    shown = { records, hasMore };
    fill(
      list,
      records.length ? rows(records) : nothing(chosen),
      hasMore && html("footer", button("Show older", older)),
    );
  };
  const older = async () => {
    setLive(false);
    const { records, hasMore } = await read(start, shown.records.at(-1).id);
    show([...shown.records, ...records], hasMore);
  };
  const refresh = async () => {
    if (shown && (!isLive() || document.querySelector("dialog"))) return;
    const began = now();
    const { records, hasMore } = await read(shown ? lookedAt - OVERLAP_MS : start);
    if (shown && !isLive()) return;
    lookedAt = began;
    if (!shown) return show(records, hasMore);
    const fresh = records.filter(({ id }) => !shown.records.some((old) => old.id === id));
    const all = [...fresh, ...shown.records].sort((one, other) => (one.id < other.id ? 1 : -1));
    if (fresh.length) show(all.slice(0, PAGE_SIZE), shown.hasMore || hasMore || all.length > PAGE_SIZE);
  };
  fill(page.tools, toggle, spanPicker(page));
  fill(page.body, card(null, null, filters(page, chosen, await get("/v1/catalog")), list));
  await page.live(refresh);
}

function filters(page, chosen, { agents, recipients }) {
  const control = (name) => ({
    "data-key": name,
    onchange: ({ target }) => page.choose(name, target.value.trim()),
  });
  // A record may name one that is no longer declared.
  const menu = (name, values) => {
    const options = [...new Set([...values, chosen[name]])].filter(Boolean);
    return field(label(name), select(control(name), [["", "All"], ...options], chosen[name]));
  };
  const subject = html("input", {
    ...control("subject"),
    value: chosen.subject,
    placeholder: "sub_…",
    spellcheck: "false",
  });
  return html(
    "div.filters",
    menu("agent", agents),
    menu("recipient", Object.keys(recipients)),
    menu("verdict", VERDICTS),
    field("Pseudonym", subject),
  );
}

function rows(records) {
  const columns = {
    Time: (record) => html("time", moment(record.time)),
    Flow: (record) => pair(record.agent, record.recipient),
    Verdict: (record) => [
      badge(record.verdict),
      record.verdict === "refused" && html("small.quiet", ` ${label(record.refusal)}`),
    ],
    Findings: findings,
  };
  return table(records, columns, { open: (record) => openExchange(record.id), key: (record) => record.id });
}

function findings(record) {
  const kinds = (clear) => {
    const tallies = record.findings.filter((tally) => isClear(record, tally) === clear);
    return ranked(tallies.map(({ kind, count }) => ({ [kind]: count }))).map(([kind, count]) =>
      chip(kind, count, clear),
    );
  };
  return chips([...(record.uninspected.length ? [unread()] : []), ...kinds(true), ...kinds(false)]);
}

function nothing(chosen) {
  return Object.values(chosen).some(Boolean)
    ? empty(
        "exchanges",
        "No exchange matches",
        "Choose a longer span, or ",
        html("a", { href: "#exchanges" }, "clear the filters"),
        ".",
      )
    : empty("exchanges", "No exchanges in this span", "Each one shows here within seconds.");
}
