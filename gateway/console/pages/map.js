// Which agents send what to whom.

import { ranked, showActivity, spanOf, total } from "../activity.js";
import { html, svg } from "../dom.js";
import { card, chip, chips, pair, quiet, table, unread } from "../parts.js";
import { count, number, sum } from "../words.js";

/** The height of a node and its gap, as in the style sheet. */
const ROW = 68;
const MAX_RIBBON = 24;
const MAX_BUNDLE = 40;
const MOODS = { good: "Every finding masked", warn: "Some in clear or uninspected", bad: "All stopped" };

export default {
  id: "map",
  title: "Map",
  about: "Which agents send what to whom. Choose one to see only its flows.",
  roles: ["auditor"],
  draw: (page) => showActivity(page, ({ flows }) => map(page, flows)),
};

const size = (flow) => total(flow.verdicts);
const nameOf = (flow, side) => flow[side] ?? "(undeclared)";

function map(page, flows) {
  const sides = ["agent", "recipient"];
  const isChosen = (flow) => sides.every((side) => [null, nameOf(flow, side)].includes(page.query.get(side)));
  const [agents, recipients] = sides.map((side) =>
    ranked(flows.map((flow) => ({ [nameOf(flow, side)]: size(flow) }))),
  );
  const height = ROW * Math.max(agents.length, recipients.length);
  const sorted = flows.toSorted((one, other) => size(other) - size(one));
  const width = (flow) => Math.max(2, MAX_RIBBON * Math.sqrt(size(flow) / size(sorted[0])));
  const middle = (flow, side) => {
    const nodes = side === "agent" ? agents : recipients;
    return (
      (height - ROW * nodes.length) / 2 +
      ROW * (nodes.findIndex(([name]) => name === nameOf(flow, side)) + 0.5)
    );
  };
  // The ribbons of a node lie side by side, in the order of their other ends, and overlap only if they must.
  const end = (flow, side, far) => {
    const own = flows.filter((other) => other[side] === flow[side]);
    const [all, above] = [own, own.filter((other) => middle(other, far) < middle(flow, far))].map((some) =>
      sum(some.map(width)),
    );
    return middle(flow, side) + (above + (width(flow) - all) / 2) * Math.min(1, MAX_BUNDLE / all);
  };
  const ribbon = (flow) => {
    const [from, to] = [end(flow, "agent", "recipient"), end(flow, "recipient", "agent")];
    const shape = { d: `M0 ${from}C50 ${from} 50 ${to} 100 ${to}`, "stroke-width": width(flow) };
    return svg(
      `path.${mood(flow)}`,
      { ...shape, class: !isChosen(flow) && "faded" },
      svg("title", count(size(flow), "exchange")),
    );
  };
  const node = (side, [name, exchanges]) => {
    const isOn = page.query.get(side) === name;
    const attributes = {
      "aria-pressed": String(isOn),
      "data-key": `${side} ${name}`,
      title: name,
      onclick: () => page.choose(side, !isOn && name),
    };
    return html(
      "button.node",
      attributes,
      html("b", name),
      html("small.quiet", count(exchanges, "exchange")),
    );
  };
  const column = (side, nodes) =>
    html(
      "div.nodes",
      nodes.map((one) => node(side, one)),
    );
  const ribbons = svg(
    "svg",
    { viewBox: `0 0 100 ${height}`, preserveAspectRatio: "none", height, "aria-hidden": "true" },
    sorted.map(ribbon),
  );
  const legend = Object.entries(MOODS).map(([colour, name]) => html("span.key", html(`i.${colour}`), name));
  return [
    card(
      null,
      null,
      html(
        "div.map",
        html("h2", "Agents"),
        html("span"),
        html("h2", "Recipients"),
        column("agent", agents),
        ribbons,
        column("recipient", recipients),
      ),
      html("div.legend", legend),
    ),
    card("Flows", "The values that left, by kind.", details(sorted.filter(isChosen), spanOf(page.query))),
  ];
}

function mood({ verdicts, clear, uninspected }) {
  if (!verdicts.forwarded && !verdicts.observed) return "bad";
  return total(clear) || uninspected || verdicts.observed ? "warn" : "good";
}

function details(flows, span) {
  const kinds = (counts, isClear) => ranked([counts]).map(([kind, amount]) => chip(kind, amount, isClear));
  const stopped = ({ verdicts }) => sum([verdicts.refused ?? 0, verdicts.held ?? 0]);
  const open = ({ agent, recipient }) => {
    location.hash = `exchanges?${new URLSearchParams({ span, agent: agent ?? "", recipient: recipient ?? "" })}`;
  };
  const columns = {
    Flow: (flow) => pair(flow.agent, flow.recipient),
    Exchanges: (flow) => number(size(flow)),
    Stopped: (flow) => (stopped(flow) ? number(stopped(flow)) : quiet("0")),
    Kinds: (flow) =>
      chips([
        ...(flow.uninspected ? [unread(flow.uninspected)] : []),
        ...kinds(flow.clear, true),
        ...kinds(flow.masked),
      ]),
  };
  return table(flows, columns, { open, key: (flow) => `${flow.agent} ${flow.recipient}` });
}
