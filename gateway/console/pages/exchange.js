// One exchange: its findings, and the check of its proof.

import { get, route } from "../api.js";
import { drawer } from "../dialogs.js";
import { download, html } from "../dom.js";
import { badge, banner, button, facts, failure, mono, names, pair, quiet, table } from "../parts.js";
import { count, label, moment, number } from "../words.js";

/** Whether the values of `tally` left as they were. */
export function isClear({ verdict }, tally) {
  return verdict === "observed" || (verdict === "forwarded" && tally.action === "clear");
}

export function openExchange(id) {
  return drawer("Exchange", async () => {
    const [attestation, proof, sequels] = await Promise.all([
      get(route`/v1/attestations/${id}`),
      get(route`/v1/attestations/${id}/check`).then(verdictOn, failure),
      get("/v1/attestations", { exchange: id }),
    ]);
    const { record } = attestation;
    const outcome = sequels.items
      .flatMap((sequel) => sequel.record.outcomes ?? [])
      .find((one) => one.exchange === id);
    const save = async () =>
      download(`attestation-${id}.json`, {
        attestation,
        proof: await get(route`/v1/attestations/${id}/proof`),
      });
    return [
      html("div.lead", pair(record.agent, record.recipient), badge(record.verdict)),
      proof,
      record.verdict === "observed" &&
        banner(
          "warn",
          "Observed only",
          "Everything left unchanged. The actions say what would have been done.",
        ),
      html("h3", "Findings"),
      findingsTable(record.findings),
      html("h3", "Record"),
      summary(record, outcome),
      html(
        "details",
        html("summary", "As JSON"),
        html("pre", { tabindex: 0 }, JSON.stringify(attestation, null, 2)),
      ),
      html("div.actions", button("Download with its proof", save)),
    ];
  });
}

function findingsTable(tallies) {
  if (!tallies.length) return html("p.quiet", "The record has none.");
  const authority = ({ grant, basis }) =>
    (grant || basis) && html("small.quiet", { title: grant }, ` by ${basis ?? "grant"}`);
  return table(tallies, {
    Kind: (tally) => html("b", tally.kind),
    Count: (tally) => number(tally.count),
    Action: (tally) => [badge(tally.action), authority(tally)],
    Rule: (tally) => quiet(mono(tally.rule)),
  });
}

function verdictOn({ is_signed: isSigned, is_included: isIncluded, index, size }) {
  if (isSigned && isIncluded) {
    const place = `record ${number(index + 1)} of ${number(size)}`;
    return banner(
      "good",
      "Proof checked",
      `The gateway found its signature valid, and its proof leads from ${place} to the root of the current checkpoint.`,
    );
  }
  const faults = [
    !isSigned && "Its signature does not match. ",
    !isIncluded && "Its proof does not lead to the checkpoint. ",
  ];
  return banner(
    "bad",
    "This record fails its check",
    faults,
    "Verify an export with ",
    html("code", "maskgate audit verify"),
    ".",
  );
}

function summary(record, outcome) {
  const filter = (subject) =>
    subject &&
    html("a.mono", { href: `#exchanges?${new URLSearchParams({ subject, span: "week" })}` }, subject);
  return facts({
    Time: moment(record.time),
    Purpose: record.purpose,
    Cause: record.refusal && label(record.refusal),
    Reply: outcome && `${outcome.status}, with ${count(outcome.restored, "mask")} restored`,
    Subject: filter(record.subject),
    Conversation: filter(record.conversation),
    Topics: record.topics && names(record.topics),
    Uninspected: record.uninspected.length > 0 && names(record.uninspected),
    Hold: mono(record.hold),
    Attestation: mono(record.id),
    "Body digest": mono(record.sent_sha256 ?? record.sent_hmac),
    Policy: mono(record.policy),
  });
}
