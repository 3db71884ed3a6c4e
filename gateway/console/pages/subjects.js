// Subjects: finding, registering, exporting and erasing them. No id goes into the browser's history.

import { call, get, route } from "../api.js";
import { ask, drawer, toast } from "../dialogs.js";
import { download, fill, html } from "../dom.js";
import {
  button,
  card,
  empty,
  facts,
  field,
  form,
  listing,
  mono,
  quiet,
  select,
  submit,
  table,
} from "../parts.js";
import { count } from "../words.js";
import { grantList, recordGrant } from "./grants.js";

const NOT_BLANK = ".*\\S.*";

export default {
  id: "subjects",
  title: "Subjects",
  about: "The people whom data is about, and the values that are registered as theirs.",
  roles: ["app"],
  async draw({ body, tools }) {
    const open = ({ id }) => openSubject(id, subjects.reload);
    const columns = {
      Subject: ({ id }) => html("b", id),
      Pseudonym: ({ pseudonym }) => quiet(mono(pseudonym)),
    };
    const none = () =>
      empty(
        "subjects",
        "No subjects yet",
        "Register one here, or many with ",
        html("code", "maskgate subject import"),
        ".",
      );
    const subjects = listing("/v1/subjects", {}, (items) =>
      items.length ? table(items, columns, { open, key: (one) => one.pseudonym }) : none(),
    );
    const find = (data) => get(route`/v1/subjects/${data.get("id").trim()}`).then(open);
    const search = html(
      "div.filters.search",
      field("Find by exact id", html("input", { name: "id", required: true, pattern: NOT_BLANK })),
      submit("Open", "plain"),
    );
    await subjects.reload();
    fill(
      tools,
      button("Register a subject", () => register(subjects.reload), "primary"),
    );
    fill(body, card(null, null, form(find, search), subjects.element));
  },
};

function openSubject(id, changed) {
  return drawer("Subject", async ({ close }) => {
    const grants = grantList({ subject: id });
    await grants.reload();
    const held = html(
      "div.stack",
      html("p.quiet", "Their values stay hidden until you ask."),
      html("div", button("Show values", reveal)),
    );
    async function reveal() {
      const all = await get(route`/v1/subjects/${id}`);
      const values = Object.entries(all.values).map(([kind, own]) => [
        kind,
        own.map((value) => html("div", value)),
      ]);
      const rest = `${count(all.exchanges.length, "exchange")} on record, and ${count(all.vault.length, "mask")} in the vault.`;
      fill(held, values.length > 0 && facts(Object.fromEntries(values)), html("p.quiet", rest));
    }
    const erased = () => {
      close();
      return changed();
    };
    return [
      html("div.lead", html("b", id)),
      html("h3", "Registered values"),
      held,
      html("h3", "Grants"),
      grants.element,
      html(
        "div.actions",
        button("Erase", () => erase(id, erased), "danger"),
        button("Export", async () => download("subject.json", await get(route`/v1/subjects/${id}`))),
        button("Record a grant", () => recordGrant(grants.reload, id), "primary"),
      ),
    ];
  });
}

function erase(subject, erased) {
  const act = async () => {
    download("erasure-receipt.json", await call("POST", "/v1/erasures", { subject }));
    toast("Erased. Keep the receipt: the gateway has no copy.");
    await erased();
  };
  const warning = [
    "This destroys the values, grants and masks of ",
    html("b", html("bdi", subject)),
    ", and cannot be undone. A signed receipt is downloaded.",
  ];
  ask({ title: "Erase this subject?", verb: "Erase for good", style: "danger", act }, html("p", warning));
}

async function register(changed) {
  const { kinds } = await get("/v1/catalog");
  const row = (kind) =>
    html(
      "div.pair",
      select({ name: "kind", "aria-label": "Kind" }, kinds, kind),
      html("input", { name: "value", "aria-label": "Value" }),
    );
  const rows = html("div.stack.tight", ["person", "email", "phone"].map(row));
  const act = async (data) => {
    const given = data
      .getAll("value")
      .map((value, index) => [data.getAll("kind")[index], value.trim()])
      .filter(([, value]) => value);
    const values = [...Map.groupBy(given, ([kind]) => kind)].map(([kind, own]) => [
      kind,
      own.map(([, value]) => value),
    ]);
    await call("PUT", route`/v1/subjects/${data.get("id").trim()}`, { values: Object.fromEntries(values) });
    toast("Registered.");
    await changed();
  };
  const hint =
    "What agents send as Maskgate-Subject. If it is registered already, these values replace the old ones.";
  ask(
    { title: "Register a subject", verb: "Register", act },
    field("Id", html("input", { name: "id", required: true, pattern: NOT_BLANK }), hint),
    html("fieldset", html("legend", "Values"), rows),
    html(
      "div",
      button("Add a value", () => rows.append(row("address"))),
    ),
  );
}
