// A hold for an approver: exactly what would leave, and the decision on it.

import { call, get, route } from "../api.js";
import { ask, drawer } from "../dialogs.js";
import { html } from "../dom.js";
import { badge, banner, button, chip, chips, facts, mono, pair } from "../parts.js";
import { count, label, number, relative, sentence } from "../words.js";

const PAGE_SIZE = 25;

export function openReview({ id }, may, changed) {
  // Each look at the content is attested, so it is read once. An act's answer has the rest.
  let [review, shown] = [null, PAGE_SIZE];
  return drawer("Review", async ({ redraw }) => {
    review ??= await get(route`/v1/holds/${id}`);
    const act = async (verb, body) => {
      const { items = [], ...rest } = await call("POST", route`/v1/holds/${id}/${verb}`, body);
      review = { ...rest, items: review.items.map((item, index) => ({ ...item, ...items[index] })) };
      await Promise.all([redraw(), changed()]);
    };
    const mayDecide = may("approver") && ["open", "approved"].includes(review.state);
    const { items = [] } = review;
    const more = () => {
      shown += PAGE_SIZE;
      return redraw();
    };
    return [
      html(
        "div.lead",
        pair(review.agent, review.recipients.join(", ") || "the agent itself"),
        badge(review.state),
      ),
      facts({
        Sort: label(review.review),
        Reason: review.justification && visible(review.justification),
        Pointer: mono(review.pointer_id),
        Opened: relative(review.opened_at),
        Expires: relative(review.expires_at),
      }),
      !may("approver") && banner("plain", "Only an approver sees what would leave"),
      may("approver") && items.slice(0, shown).map((one) => item(one, mayDecide && items.length > 1 && act)),
      may("approver") && items.length > shown && button(`Show more of ${number(items.length)}`, more),
      may("approver") && html("div.actions", decisions(review, act)),
    ];
  });
}

function decisions({ state, review: sort, items = [] }, act) {
  const tally = (decision) => items.filter((one) => one.decision === decision).length;
  const send = (verb, title, warning) =>
    button(
      label(verb),
      () => ask({ title, verb: label(verb), act: () => act(verb.replace("_", "")) }, html("p", warning)),
      "primary",
    );
  const deny = button(items.length > 1 ? "Deny all" : "Deny", () => act("deny"), "danger");
  if (state === "open") {
    const text = items.length > 1 ? `Approve ${number(tally(null))} undecided` : "Approve";
    return [deny, button(text, () => act("approve"), "primary")];
  }
  if (state === "approved") {
    const warning = `${count(tally("allow"), "request")} will leave now. If you leave it, the agent can apply it itself.`;
    return [deny, ["exchange", "plan"].includes(sort) && send("apply", "Send what was approved?", warning)];
  }
  const canUndo = items.some((one) => one.progress === "done" && one.undo);
  return (
    canUndo &&
    send("roll_back", "Undo this plan?", "The undo of each item that is done will leave now, last first.")
  );
}

function item({ index, decision, progress, status, problem, request, undo, text }, act) {
  const decide = (verb, style) =>
    button(`${label(verb)} item ${index}`, () => act(verb, { items: [index] }), style);
  const state = progress ?? decision;
  return html(
    "section.item",
    html(
      "header",
      html("h3", `Item ${index}`),
      status && html("small.quiet", `Answered ${status}`),
      state && badge(state),
    ),
    problem && banner("bad", sentence(problem)),
    request && preview(request),
    text && html("pre", { tabindex: 0 }, visible(text)),
    undo && html("details", html("summary", "Its undo"), preview(undo)),
    act &&
      decision !== "deny" &&
      html("div.actions", decide("deny", "danger"), !decision && decide("approve")),
  );
}

function preview({ method, url, headers, body, is_binary: isBinary, findings }) {
  const head = [
    html("b", visible(`${method} ${url}\n`)),
    html(
      "span.quiet",
      headers.map(([name, value]) => visible(`${name}: ${value}\n`)),
    ),
  ];
  return [
    html("pre", { tabindex: 0 }, head, body && visible(`\n${body}`)),
    isBinary && html("p.quiet", "The body is binary, and is shown in base64."),
    chips(
      findings.map(({ kind, count, action }) => chip(kind, count, action === "clear")),
      "No findings",
    ),
  ];
}

/** Spells out the characters that would hide or reorder what an approver reads. */
function visible(text) {
  const spell = (character) => `\\u{${character.codePointAt(0).toString(16)}}`;
  return text.replace(/(?![\t\n\r])[\p{Cc}\p{Default_Ignorable_Code_Point}]/gu, spell);
}
