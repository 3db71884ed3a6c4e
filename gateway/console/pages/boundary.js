// What may cross to each recipient, and whether a reviewed manifest covers that.

import { get } from "../api.js";
import { fill, html } from "../dom.js";
import { badge, banner, card, empty, facts, mono, names } from "../parts.js";
import { label, sentence } from "../words.js";

export default {
  id: "boundary",
  title: "Boundary",
  about: "What may cross to each recipient under the configuration in force.",
  roles: ["auditor"],
  async draw({ body }) {
    const boundary = await get("/v1/boundary");
    const recipients = Object.entries(boundary.recipients).map(recipient);
    const none = () =>
      card(
        null,
        null,
        empty(
          "boundary",
          "Nothing may cross",
          "Declare a recipient with ",
          html("code", "maskgate recipient add"),
          ".",
        ),
      );
    fill(
      body,
      !boundary.is_current &&
        banner(
          "bad",
          "Exchanges are refused",
          "The configuration was edited and does not load. The gateway's log says why.",
        ),
      manifest(boundary),
      recipients.length ? html("div.halves", recipients) : none(),
      html("p.quiet", "Records name this policy as ", mono(boundary.policy)),
    );
  },
};

function manifest({ review, problem }) {
  if (problem) return banner("bad", "The manifest does not cover this configuration", sentence(problem), ".");
  if (review)
    return banner(
      "good",
      "The manifest's review is current",
      "Reviewed by ",
      html("bdi", review.reviewed_by),
      ` on ${review.reviewed_at}. No governed file has changed since.`,
    );
  return banner(
    "plain",
    "No manifest",
    "To hold the configuration to a reviewed statement, run ",
    html("code", "maskgate boundary export"),
    " and set ",
    html("code", "boundary"),
    ".",
  );
}

function recipient([name, policy]) {
  const some = (all) => all.length > 0 && names(all);
  const isMasked = policy.mode === "enforce";
  const clearFields = Object.keys(policy.fields).filter((selector) => policy.fields[selector] === "clear");
  const rules = facts({
    Purposes: policy.purposes.join(", "),
    Consent: policy.consent_required && "Required for every exchange",
    Masks: !isMasked && "None: everything leaves unchanged",
    ...(isMasked && actions(policy.persona)),
    "Grants uncover": some(policy.accepts),
    "Lawful basis": policy.basis,
    "Clear fields": some(clearFields),
    Uninspected: some(policy.uninspected),
    Review: policy.requires_confirmation
      ? "Every exchange"
      : policy.review.map((one) => (one === "*" ? "Every exchange" : one)).join(", "),
    Replies: [policy.mask_replies && "Masked", policy.quarantine.length && "Quarantined"]
      .filter(Boolean)
      .join(", "),
    Methods: policy.read_only && "Only reads",
  });
  return card([name, " ", badge(policy.mode)], mono(policy.hosts), rules);
}

/** The kinds under each action. The largest group is not spelt out. */
function actions(persona) {
  const groups = [...Map.groupBy(Object.keys(persona), (kind) => persona[kind])].sort(
    ([, one], [, other]) => one.length - other.length,
  );
  const rest = groups.length > 1 ? "Every other kind" : "Every kind";
  return Object.fromEntries(
    groups.map(([action, kinds], index) => [
      label(action),
      index === groups.length - 1 ? rest : names(kinds),
    ]),
  );
}
