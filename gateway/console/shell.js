// The frame around every page, and the way from one page to another.

import { logOut } from "./api.js";
import { closeAll } from "./dialogs.js";
import { fill, html } from "./dom.js";
import { icon } from "./icons.js";
import boundary from "./pages/boundary.js";
import exchanges from "./pages/exchanges.js";
import grants from "./pages/grants.js";
import holds from "./pages/holds.js";
import map from "./pages/map.js";
import overview from "./pages/overview.js";
import retention from "./pages/retention.js";
import subjects from "./pages/subjects.js";
import trial from "./pages/trial.js";
import { card, empty, failure } from "./parts.js";
import { label } from "./words.js";

const SECTIONS = {
  Traffic: [overview, exchanges, map],
  Consent: [holds, subjects, grants],
  Policy: [retention, boundary, trial],
};
const THEME = "maskgate.theme";
const REFRESH_MS = 3000;
const HURRY_MS = 100;

document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";

export const brand = () => html("div.brand", html("img", { src: "console/logo.svg", alt: "" }), "maskgate");

/** The gateway enforces roles. This only leaves out the pages that it would refuse. */
export function openShell(operator, signal) {
  const may = (...roles) => operator.role === "admin" || roles.includes(operator.role);
  const allowed = (pages) => pages.filter((page) => may(...page.roles));
  const pages = allowed(Object.values(SECTIONS).flat());
  const link = (page) => html("a", { href: `#${page.id}` }, icon(page.id), page.title);
  const section = ([name, all]) => allowed(all).length > 0 && [html("p", name), allowed(all).map(link)];
  const nav = html("nav", { "aria-label": "Pages" }, Object.entries(SECTIONS).map(section));
  const main = html("main", { tabindex: -1 });
  const skip = html("button.skip", { onclick: () => main.focus() }, "Skip to the page");
  fill(document.body, html("div.shell", skip, html("aside", brand(), nav, account(operator)), main));

  let visit;
  const leave = () => {
    visit?.abort();
    closeAll();
  };
  const go = () => {
    leave();
    visit = new AbortController();
    const [id, query] = location.hash.slice(1).split("?");
    const page = pages.find((one) => one.id === id) ?? pages[0];
    for (const one of nav.querySelectorAll("a"))
      one.ariaCurrent = one.hash === `#${page?.id}` ? "page" : null;
    nav.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
    if (page) return show(main, page, { may, query: new URLSearchParams(query), signal: visit.signal });
    fill(
      main,
      card(
        null,
        null,
        empty("boundary", "The console has no page for this role", "Its key works with the API."),
      ),
    );
  };
  addEventListener("hashchange", go, { signal });
  nav.addEventListener("click", ({ target }) => target.closest("a") && main.focus({ preventScroll: true }));
  signal.addEventListener("abort", leave);
  go();
}

/** A page's `draw` fills `body` and `tools`. What it gives to `live` is run again while the page is in view. */
async function show(main, page, { may, query, signal }) {
  const [tools, problem, body] = [
    html("div.tools"),
    html("div.problem"),
    html("div.stack", { "aria-busy": "true" }),
  ];
  const report = (error) => fill(problem, failure(error));
  const live = async (refresh) => {
    if (signal.aborted) return;
    const isUrgent = !document.hidden && (await refresh().then((again) => (fill(problem), again), report));
    setTimeout(live, isUrgent === true ? HURRY_MS : REFRESH_MS, refresh);
  };
  const choose = (name, value) => {
    if (value) query.set(name, value);
    else query.delete(name);
    location.hash = `${page.id}?${query}`;
  };
  document.title = `${page.title} · maskgate`;
  const heading = html("div", html("h1", page.title), html("p.quiet", page.about));
  // The control that led here is drawn again only once the page has loaded.
  const key = document.activeElement.dataset.key;
  fill(main, html("header", heading, tools), problem, body);
  await page.draw({ body, tools, query, choose, live, may }).catch(report);
  body.ariaBusy = null;
  if (key && document.activeElement === document.body)
    main.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus();
}

function account({ operator, role }) {
  const tool = (name, picture, onclick) =>
    html("button.tool", { "aria-label": name, title: name, onclick }, icon(picture));
  const who = html("div", html("b", operator), html("small", label(role)));
  return html(
    "footer",
    who,
    tool("Switch between light and dark", "theme", switchTheme),
    tool("Log out", "leave", logOut),
  );
}

/** Switching back to the system's theme follows the system again. */
function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const { dataset } = document.documentElement;
  const next = (dataset.theme || system) === "dark" ? "light" : "dark";
  dataset.theme = next === system ? "" : next;
  localStorage.setItem(THEME, dataset.theme);
}
