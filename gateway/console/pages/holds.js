// The holds that wait for a subject or an approver.

import { call, route } from "../api.js";
import { drawer, toast } from "../dialogs.js";
import { fill, html } from "../dom.js";
import { badge, banner, button, card, empty, facts, listing, mono, names, pair, table } from "../parts.js";
import { count, relative } from "../words.js";
import { openReview } from "./review.js";

const REVIEWS = {
  exchange: "an exchange",
  plan: "a plan",
  declassify: "a release",
  raw_export: "a raw export",
};

export default {
  id: "holds",
  title: "Holds",
  about: "Exchanges that wait for a subject's consent or for an approver.",
  roles: ["approver", "app"],
  async draw({ body, live, may }) {
    const holds = listing("/v1/holds", {}, (items) =>
      card(null, null, items.length ? rows(items, open) : none()),
    );
    const open = (hold) => (hold.review ? openReview : openConsent)(hold, may, holds.reload);
    fill(body, holds.element);
    await live(async () => document.querySelector("dialog") ?? holds.reload());
  },
};

const none = () =>
  empty(
    "good",
    "Nothing is waiting",
    "A hold opens when a recipient needs a grant that is missing, or has its requests reviewed.",
  );

function rows(holds, open) {
  const columns = {
    Hold: (hold) =>
      html(
        "b",
        hold.review ? `Review of ${REVIEWS[hold.review]}` : ["Consent of ", html("bdi", hold.subject)],
      ),
    Flow: (hold) => pair(hold.agent, hold.recipient ?? (hold.recipients.join(", ") || "the agent itself")),
    "Asks for": (hold) => (hold.review ? count(hold.count, "item") : names(hold.kinds, "Masked exchanges")),
    State: (hold) => badge(hold.state),
    Expires: (hold) => relative(hold.expires_at),
  };
  return table(holds, columns, { open, key: (hold) => hold.id });
}

function openConsent(hold, may, changed) {
  return drawer("Consent", async ({ close }) => {
    const decide = (verb, news) => async () => {
      await call("POST", route`/v1/holds/${hold.id}/${verb}`);
      close();
      toast(news);
      await changed();
    };
    const link = html("div");
    const mint = async () => {
      const { url, expires_at: end } = await call("POST", route`/v1/holds/${hold.id}/link`);
      fill(
        link,
        banner(
          "plain",
          "Send this link to the subject",
          mono(url),
          " It works once, and expires ",
          relative(end),
          ".",
        ),
      );
    };
    return [
      html("div.lead", pair(hold.agent, hold.recipient), badge(hold.state)),
      facts({
        Subject: hold.subject,
        Purpose: hold.purpose,
        "Asks for": names(hold.kinds, "Only masked exchanges"),
        Lasts: count(hold.days, "day"),
        Opened: relative(hold.opened_at),
        Expires: relative(hold.expires_at),
      }),
      may("approver") &&
        banner(
          "plain",
          "Approving records a grant",
          "Do so only if the subject has agreed. The record names you.",
        ),
      link,
      html(
        "div.actions",
        may("app") && button("Make a link for the subject", mint),
        may("approver") && [
          button("Deny", decide("deny", "Denied."), "danger"),
          button("Approve", decide("approve", "Approved. The grant is recorded."), "primary"),
        ],
      ),
    ];
  });
}
