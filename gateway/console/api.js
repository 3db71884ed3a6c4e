// Calls the admin API under the session. The browser adds its cookie, and this adds its token.

const TOKEN = "maskgate.token";
const TIMEOUT_MS = 120_000;

/** Fires `ended` when the gateway no longer takes the session. */
export const session = new EventTarget();

// Another tab has logged in or out, and this one must not go on under the old name.
addEventListener("storage", ({ key }) => key === TOKEN && location.reload());

export class CallError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

let clockOffset = 0;

/** The gateway's time, in milliseconds. */
export const now = () => Date.now() + clockOffset;

/** For `route`/v1/subjects/${id}``, which escapes each value. */
export function route(parts, ...values) {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

export function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value);
  return call("GET", given.length ? `${path}?${new URLSearchParams(given)}` : path);
}

export async function call(method, path, body) {
  try {
    return await send(method, path, { "Maskgate-Session": localStorage.getItem(TOKEN) }, body);
  } catch (error) {
    if (error.status === 401) forget();
    throw error;
  }
}

/** The operator whose session this browser holds, if it holds one. */
export function resume() {
  return localStorage.getItem(TOKEN) && get("/v1/session");
}

export async function logIn(key) {
  // A header takes one character for each byte.
  const bytes = String.fromCharCode(...new TextEncoder().encode(key));
  const { token, ...operator } = await send("POST", "/v1/session", { Authorization: `Bearer ${bytes}` });
  localStorage.setItem(TOKEN, token);
  return operator;
}

/** The cookie is useless without the token, so this browser is out even if the gateway cannot be reached. */
export async function logOut() {
  await call("DELETE", "/v1/session").catch(() => {});
  forget();
}

function forget() {
  localStorage.removeItem(TOKEN);
  session.dispatchEvent(new Event("ended"));
}

async function send(method, path, headers, body) {
  if (body) headers["Content-Type"] = "application/json";
  const request = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(TIMEOUT_MS) };
  // The URL is relative, so that the console works under any prefix.
  const reply = await fetch(`.${path}`, request).catch(() => {
    throw new CallError("The gateway does not answer.");
  });
  clockOffset = Date.parse(reply.headers.get("Date")) - Date.now() || 0;
  if (reply.ok) return reply.status === 204 ? null : reply.json();
  const problem = await reply.json().catch(() => ({ detail: `the gateway answered ${reply.status}` }));
  throw new CallError(problem.detail, reply.status);
}
