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
    To: (grant) => [html("b", addressee(grant)), quiet(` for ${grant.purpose}`)],
    Covers: ({ kinds, facets = [] }) => names([...kinds, ...facets], "Masked exchanges"),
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

const addressee = ({ recipient, role }) => recipient ?? `any ${role}`;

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
  const recipients = Object.entries((await get("/v1/catalog")).recipients);
  const roles = [...new Set(recipients.flatMap(([, { role }]) => role ?? []))];
  const targets = [...recipients.map(([recipient]) => ({ recipient })), ...roles.map((role) => ({ role }))];
  const terms = html("div.stack");
  const offer = () => {
    const { recipient, role } = targets[target.selectedIndex] ?? {};
    const reached = recipients.filter(([name, one]) => name === recipient || one.role === role);
    const any = (list) => [...new Set(reached.flatMap(([, one]) => one[list]))];
    const noKinds = quiet("None is accepted, so the grant only allows masked exchanges.");
    fill(
      terms,
      field("Purpose", select({ name: "purpose", required: true }, any("purposes"))),
      boxes("Kinds that may leave in clear", any("accepts"), noKinds),
      any("topics").length > 0 && boxes("Topics that it may remember", any("topics")),
    );
  };
  const target = select({ required: true, onchange: offer }, targets.map(addressee));
  const act = async (data) => {
    const { until, ...grant } = Object.fromEntries(data);
    const end = until ? new Date(`${until}T23:59:59`) : null;
    const to = targets[target.selectedIndex];
    await call("POST", "/v1/grants", { ...grant, ...to, kinds: data.getAll("kinds"), expires_at: end });
    toast("The grant is recorded.");
    await changed();
  };
  offer();
  ask(
    { title: "Record a grant", verb: "Record", act },
    field("Subject", html("input", { name: "subject", required: true, value: subject })),
    field("Recipient or role", target),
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

function boxes(legend, kinds, none) {
  const box = (kind) =>
    html("label.check", html("input", { type: "checkbox", name: "kinds", value: kind }), kind);
  return html("fieldset", html("legend", legend), kinds.length ? kinds.map(box) : none);
}
