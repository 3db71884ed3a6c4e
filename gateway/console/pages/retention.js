// The topic policy, and the audits that enforce it.

import { get } from "../api.js";
import { fill, html } from "../dom.js";
import { badge, banner, card, empty, quiet, table } from "../parts.js";
import { count, label, moment, number, relative } from "../words.js";

const MAX_AUDITS = 14;
const RESULTS = {
  expire_memory: "Tokens expired",
  decay_topic_context: "Topics decayed",
  purge_forgotten_content: "Conversations purged",
  report: "Topics still held",
};

export default {
  id: "retention",
  title: "Retention",
  about: "How long sensitive topics are kept, and the audits that delete what is due.",
  roles: ["auditor"],
  async draw({ body }) {
    const { policy, audits } = await get("/v1/retention");
    const sharing =
      policy.topic_scoping.cross_surface_sharing === "never"
        ? "never share a conversation's topics"
        : "share topics only for the same subject";
    const topics = table(policy.topics, {
      Topic: ({ topic }) => html("b", label(topic)),
      Sensitivity: ({ sensitivity }) => label(sensitivity),
      Memory: (rule) => badge(rule.memory_write),
      "Decays after": (rule) => count(rule.decay_days, "day"),
      Notice: ({ notice }) => quiet(notice),
    });
    fill(
      body,
      state(policy, audits[0]),
      card("Audits", "The latest, newest first. Each is attested.", history(audits)),
      card("Topics", `Version ${policy.version} of the policy. Agents ${sharing}.`, topics),
    );
  },
};

function state({ audit_stale: isStale, retention_audit: plan }, last) {
  const when = [
    last ? ["The last ran ", relative(last.ran_at), ". "] : "None has run yet. ",
    `One is due every ${count(plan.interval_days, "day").replace(/^1 /, "")}.`,
  ];
  if (!isStale) return banner("good", "No audit is overdue", when);
  return banner(
    "warn",
    "No audit in the last 48 hours",
    when,
    " Start one with ",
    html("code", "maskgate retention run"),
    ".",
  );
}

function history(audits) {
  if (!audits.length)
    return empty("retention", "No audits yet", "A running gateway starts them on schedule.");
  const result = (action) => (audit) => {
    const found = audit.results.find((one) => one.action === action);
    return found ? number(found.count) : quiet("Not run");
  };
  const results = Object.entries(RESULTS).map(([action, heading]) => [heading, result(action)]);
  return table(audits.slice(0, MAX_AUDITS), {
    Time: (audit) => moment(audit.ran_at),
    ...Object.fromEntries(results),
  });
}
