// What opens over a page: a drawer, a question and a toast.

import { fill, html } from "./dom.js";
import { icon } from "./icons.js";
import { button, failure, form, submit } from "./parts.js";

const TOAST_MS = 6000;

/** Shows what `draw` resolves to. `draw` gets the drawer, to `redraw` or `close` it. */
export function drawer(title, draw) {
  const body = html("div.body", html("p.quiet", "Loading…"));
  const controls = {
    close: () => dialog.close(),
    redraw: () =>
      draw(controls).then(
        (content) => fill(body, content),
        (error) => fill(body, failure(error)),
      ),
  };
  const close = html("button.tool", { "aria-label": "Close", onclick: controls.close }, icon("close"));
  const dialog = open("drawer", title, html("header", html("h2", title), close), body);
  return controls.redraw();
}

/** Asks before an act, and does it. `act` gets the `FormData` of any fields in `content`. */
export function ask({ title, verb, style, act }, ...content) {
  const done = (data) => act(data).then(() => dialog.close());
  const buttons = html(
    "div.actions",
    button("Cancel", () => dialog.close()),
    submit(verb, style),
  );
  const dialog = open("question", title, html("h2", title), form(done, content, buttons));
}

/** As a popover it stands above any open dialog. */
export function toast(...content) {
  document.querySelector(".toast")?.remove();
  const element = html("div.toast", { role: "status", popover: "manual" }, content);
  document.body.append(element);
  element.showPopover();
  setTimeout(() => element.remove(), TOAST_MS);
}

export function closeAll() {
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
}

function open(sort, title, ...content) {
  const dialog = html(
    `dialog.${sort}`,
    { "aria-label": title, closedby: "any", onclose: () => dialog.remove() },
    content,
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
