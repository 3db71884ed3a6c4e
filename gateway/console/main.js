// Shows the log-in or the console, whichever the session calls for.

import { CallError, logIn, resume, session } from "./api.js";
import { toast } from "./dialogs.js";
import { fill, html } from "./dom.js";
import { field, form, submit } from "./parts.js";
import { brand, openShell } from "./shell.js";
import { sentence } from "./words.js";

let shell;

session.addEventListener("ended", showLogIn);
// An act that has no form of its own to fail in.
addEventListener("unhandledrejection", (event) => {
  if (event.reason instanceof CallError) event.preventDefault();
  if (event.reason.status !== 401) toast(sentence(event.reason.message));
});

Promise.resolve(resume()).then((operator) => (operator ? enter(operator) : showLogIn()), showLogIn);

function enter(operator) {
  shell = new AbortController();
  openShell(operator, shell.signal);
}

function showLogIn() {
  if (document.querySelector(".login")) return;
  shell?.abort();
  const key = html("input", {
    name: "key",
    type: "password",
    required: true,
    autocomplete: "current-password",
  });
  const attempt = (data) =>
    logIn(data.get("key").trim()).then(enter, (error) => {
      throw error.status === 401 ? new Error("No operator has this key.") : error;
    });
  const hint = ["Each key is named under ", html("code", "[operators]"), " in the gateway's configuration."];
  document.title = "Log in · maskgate";
  fill(
    document.body,
    html(
      "main.login",
      brand(),
      html(
        "div.card",
        html("h1", "Log in to the console"),
        form(attempt, field("Operator key", key), submit("Log in")),
      ),
      html("p.quiet", hint),
    ),
  );
  key.focus();
}
