// What pages are made of.

import { get } from "./api.js";
import { fill, html } from "./dom.js";
import { icon } from "./icons.js";
import { label, number, sentence } from "./words.js";

const PAGE_SIZE = 50;
const TONES = {
  good: ["forwarded", "approved", "applied", "allow", "done", "live", "enforce"],
  warn: ["held", "open", "clear", "ask", "unknown", "undo_unknown", "interrupted", "tunnel", "observe"],
  bad: ["refused", "denied", "deny", "failed", "block"],
  info: ["observed", "applying", "scheduled"],
};

export const tone = (keyword) => Object.keys(TONES).find((name) => TONES[name].includes(keyword)) ?? "plain";
export const badge = (keyword) => html(`span.badge.${tone(keyword)}`, label(keyword));
export const quiet = (...content) => html("span.quiet", content);
export const mono = (text) => text && html("span.mono", text);
export const pair = (from, to) =>
  html("span", html("b", from ?? "unknown"), quiet(" → "), html("b", to ?? "undeclared"));

export function chip(name, amount, isClear) {
  const note = [amount && number(amount), isClear && "in clear"].filter(Boolean).join(" ");
  return html(isClear ? "span.chip.warn" : "span.chip", name, note && [" ", html("small", note)]);
}

export const unread = (amount) =>
  html("span.chip.warn", "uninspected", amount && [" ", html("small", number(amount))]);
export const chips = (all, none = "None") => (all.length ? html("span.chips", all) : quiet(none));
export const names = (all, none) =>
  chips(
    all.map((name) => chip(name)),
    none,
  );

export function card(title, note, ...content) {
  return html(
    "section.card",
    title && html("header", html("h2", title), note && html("p.quiet", note)),
    content,
  );
}

export function empty(picture, title, ...advice) {
  return html("div.empty", icon(picture), html("h3", title), html("p", advice));
}

export function banner(mood, title, ...detail) {
  const text = html("div", html("b", title), detail.length > 0 && html("p", detail));
  return html(`div.banner.${mood}`, { role: mood === "bad" && "alert" }, icon(mood), text);
}

export const failure = (error) => banner("bad", sentence(error.message));

/** A term and its value for each entry that has one. */
export function facts(entries) {
  const given = Object.entries(entries).filter(([, value]) => value);
  return html(
    "dl.facts",
    given.map(([term, value]) => [html("dt", term), html("dd", value)]),
  );
}

/** `columns` maps each heading to what makes its cell. With `open`, a row leads somewhere. */
export function table(items, columns, { open, key } = {}) {
  const headings = Object.keys(columns);
  const cell = (item, heading, index) => {
    const content = columns[heading](item);
    const opens = open && index === 0;
    return html(
      "td",
      { "data-label": heading },
      opens ? html("button.link", { "data-key": key(item) }, content) : html("div", content),
    );
  };
  const row = (item) =>
    html(
      "tr",
      open ? { class: "opens", onclick: () => open(item) } : {},
      headings.map((heading, index) => cell(item, heading, index)),
    );
  return html(
    "table",
    html(
      "thead",
      html(
        "tr",
        headings.map((heading) => html("th", { scope: "col" }, heading)),
      ),
    ),
    html("tbody", items.map(row)),
  );
}

/** A button that takes no second press until `act` has ended. It stays focusable meanwhile. */
export function button(text, act, style = "plain") {
  const onclick = async () => {
    if (element.ariaDisabled) return;
    element.ariaDisabled = "true";
    try {
      await act();
    } finally {
      element.ariaDisabled = null;
    }
  };
  const element = html(
    "button.button",
    { type: "button", "data-style": style, "data-key": text, onclick },
    text,
  );
  return element;
}

export const field = (name, control, hint) =>
  html("label.field", html("span", name), control, hint && html("small.quiet", hint));

/** Each option is a value, or a value and its text. */
export function select(attributes, options, chosen) {
  const option = ([value, text = value]) => html("option", { value, selected: value === chosen }, text);
  return html(
    "select",
    attributes,
    options.map((one) => option([one].flat())),
  );
}

/** A form that shows why `submit` failed. `submit` gets its `FormData`. */
export function form(submit, ...content) {
  const problem = html("div.problem");
  const onsubmit = async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    await submit(new FormData(element)).then(
      () => fill(problem),
      (error) => fill(problem, failure(error)),
    );
    element.ariaBusy = null;
  };
  const element = html("form", { onsubmit, autocomplete: "off" }, content, problem);
  return element;
}

export const submit = (text, style = "primary") => html("button.button", { "data-style": style }, text);

/** A listing of the API, a page at a time. `reload` reads again as much as is shown, up to the API's largest page. */
export function listing(path, query, draw) {
  const element = html("div");
  let [items, shown] = [[], null];
  const load = async (kept, after, limit) => {
    const page = await get(path, { ...query, after, limit });
    items = [...kept, ...page.items];
    // A redraw would swallow a click that is under way. One a minute keeps times such as "in 3 hours" true.
    if (shown === (shown = JSON.stringify([items, page.next, new Date().getMinutes()]))) return;
    const more = page.next && button("Show more", () => load(items, page.next, PAGE_SIZE));
    fill(element, draw(items), more && html("footer", more));
  };
  return { element, reload: () => load([], null, Math.max(items.length, PAGE_SIZE)) };
}
