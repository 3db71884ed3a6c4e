// Tries text against a persona.

import { call, get } from "../api.js";
import { fill, html } from "../dom.js";
import { badge, banner, button, card, empty, failure, field, mono, quiet, select, table } from "../parts.js";
import { capital, count } from "../words.js";

const TYPING_MS = 250;
const EXAMPLE = `Hi, this is Quinn Tate. My order never arrived at 14 Orchard Lane, Leeds LS6 2QT.

Please refund card 5555 5555 5555 4444, or IBAN GB82WEST12345698765432.
You can reach me at quinn.tate@example.test or +44 20 7946 0958.`;

export default {
  id: "try",
  title: "Try a persona",
  about: "See what a recipient would get. The text is not sent on, stored or recorded.",
  roles: [],
  draw,
};

async function draw({ body, tools }) {
  const { personas } = await get("/v1/catalog");
  const [seen, reasons] = [html("div.seen", { "aria-live": "polite" }), html("div")];
  let [timer, latest] = [null, 0];
  const run = async () => {
    const own = ++latest;
    const [result, why] = await outcome(text.value, persona.value).catch((error) => [failure(error)]);
    if (own !== latest) return;
    fill(seen, result);
    fill(reasons, why);
  };
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(run, TYPING_MS);
  };
  // A spelling checker may send the text to its maker.
  const text = html("textarea", {
    "aria-label": "Text to try",
    placeholder: "Type or paste text or JSON",
    spellcheck: "false",
    oninput,
  });
  const persona = select({ onchange: run }, personas, "assistant");
  const example = () => {
    text.value = EXAMPLE;
    return run();
  };
  fill(tools, button("Use an example", example), field("Persona", persona));
  fill(
    body,
    html(
      "div.halves",
      card("The agent sends", "Subjects' registered values and grants are not applied here.", text),
      card("The recipient sees", "These masks are made for this try, and restore nowhere.", seen),
    ),
    reasons,
  );
  await run();
}

async function outcome(text, persona) {
  if (!text.trim()) return [empty("try", "Nothing to mask yet", "The result shows as you type.")];
  const { masked, blocked, findings } = await call("POST", "/v1/trials", { text, persona });
  if (blocked)
    return [
      banner(
        "bad",
        "The exchange would be refused",
        "This persona blocks the kind ",
        html("code", blocked),
        ".",
      ),
    ];
  const columns = {
    Kind: ({ kind }) => html("b", kind),
    Value: ({ value }) => mono(value),
    Action: ({ action }) => badge(action),
    Becomes: ({ mask }) => mono(mask),
    Why: ({ reason }) => quiet(capital(`it ${reason}`)),
  };
  const why =
    findings.length > 0 && card("Findings", count(findings.length, "value"), table(findings, columns));
  return [html("pre", { tabindex: 0 }, marked(masked, findings)), why];
}

/** Findings come in the order of the text. */
function marked(text, findings) {
  let from = 0;
  const pieces = findings.map(({ kind, mask }) => {
    const at = text.indexOf(mask, from);
    return (
      at >= 0 && [
        text.slice(from, at),
        html("mark", { title: kind }, text.slice(at, (from = at + mask.length))),
      ]
    );
  });
  return [pieces, text.slice(from)];
}
