// Grants: listing, recording and withdrawing them.

import { call, get, now, route } from "../api.js";
import { ask, toast } from "../dialogs.js";
import { fill, html } from "../dom.js";
import { badge, button, card, empty, field, listing, names, quiet, select, table } from "../parts.js";
import { date, label } from "../words.js";

const GRANTORS = ["subject", "guardian", "parent", "representative"];

export default {
  id: "grants",
  title: "Grants",
  about: "Each subject's consent: these kinds, to this recipient, for this purpose, until then.",
  roles: ["app"],
  async draw({ body, tools }) {
    const grants = grantList({});
    await grants.reload();
    fill(
      tools,
      button("Record a grant", () => recordGrant(grants.reload), "primary"),
    );
    fill(body, card(null, null, grants.element));
  },
};

export function grantList(filter) {
  const columns = {
    ...(!filter.subject && { Subject: (grant) => html("b", grant.subject) }),
    To: (grant) => [html("b", grant.recipient ?? `any ${grant.role}`), quiet(` for ${grant.purpose}`)],
    "In clear": (grant) => names(grant.kinds, "Nothing"),
    State: (grant) => [
      badge(state(grant)),
      state(grant) === "live" && grant.expires_at && html("small.quiet", ` until ${date(grant.expires_at)}`),
    ],
    Action: (grant) => ["live", "scheduled"].includes(state(grant)) && withdrawal(grant, grants.reload),
  };
  const none = () =>
    empty(
      "grants",
      "No grants",
      "Without one, values leave only as the recipient's persona or lawful basis allows.",
    );
  const grants = listing("/v1/grants", filter, (items) => (items.length ? table(items, columns) : none()));
  return grants;
}

function state({ granted_at: start, expires_at: end, withdrawn_at: withdrawn }) {
  if (withdrawn) return "withdrawn";
  if (end && Date.parse(end) <= now()) return "expired";
  // The gateway's time is known only to the second.
  return Date.parse(start) > now() + 2000 ? "scheduled" : "live";
}

function withdrawal({ id, subject }, changed) {
  const act = async () => {
    await call("DELETE", route`/v1/grants/${id}`);
    toast("Withdrawn.");
    await changed();
  };
  const warning = [
    "It ends at once, on every node. Any other grant of ",
    html("b", html("bdi", subject)),
    " stays in force.",
  ];
  return button(
    "Withdraw",
    () => ask({ title: "Withdraw this grant?", verb: "Withdraw", style: "danger", act }, html("p", warning)),
    "small",
  );
}

export async function recordGrant(changed, subject) {
  const { recipients } = await get("/v1/catalog");
  const terms = html("div.stack");
  const offer = () => {
    const { purposes = [], accepts = [] } = recipients[recipient.value] ?? {};
    const box = (kind) =>
      html("label.check", html("input", { type: "checkbox", name: "kinds", value: kind }), kind);
    const kinds = accepts.length
      ? accepts.map(box)
      : quiet("This recipient accepts none, so the grant only allows masked exchanges.");
    fill(
      terms,
      field("Purpose", select({ name: "purpose", required: true }, purposes)),
      html("fieldset", html("legend", "Kinds that may leave in clear"), kinds),
    );
  };
  const recipient = select({ name: "recipient", required: true, onchange: offer }, Object.keys(recipients));
  const act = async (data) => {
    const { until, ...grant } = Object.fromEntries(data);
    const end = until ? new Date(`${until}T23:59:59`) : null;
    await call("POST", "/v1/grants", { ...grant, kinds: data.getAll("kinds"), expires_at: end });
    toast("The grant is recorded.");
    await changed();
  };
  offer();
  ask(
    { title: "Record a grant", verb: "Record", act },
    field("Subject", html("input", { name: "subject", required: true, value: subject })),
    field("Recipient", recipient),
    terms,
    field(
      "Granted by",
      select(
        { name: "granted_by" },
        GRANTORS.map((role) => [role, label(role)]),
      ),
    ),
    field(
      "Last day",
      html("input", { name: "until", type: "date", min: new Date(now()).toLocaleDateString("sv") }),
      "Without one, it lasts until it is withdrawn.",
    ),
  );
}
