// An agent's request for permission, as a card.

import { REPLY } from "../irc/tags.js";
import { button, h } from "./dom.js";
import { icon } from "./icons.js";

const LEAD = /^(?:\S+: )?Approval \w+ needs [^.]*? within ([^.]+)\. /;
const VERDICTS = {
  approved: ["check", "Approved"],
  denied: ["close", "Denied"],
  expired: ["clock", "Denied: nobody answered in time"],
};

// The buttons say what an owner would type, so the answer is on record and the daemon judges it.
export function approvalCard(app, conversation, entry, { id, verdict }) {
  const [lead = "", within] = LEAD.exec(entry.text) ?? [];
  const answer = (word) => () =>
    app.outbox.post(conversation.name, null, `@${entry.nick} !${word} ${id}`, {
      [REPLY]: entry.id,
    });
  const [mark, title] = verdict
    ? (Object.hasOwn(VERDICTS, verdict) && VERDICTS[verdict]) || ["stop", "No longer asked for"]
    : ["shield", "Needs approval"];
  return h(
    "section.approval",
    { "data-verdict": verdict ?? "open", "aria-label": `Approval ${id}` },
    h(
      "header",
      {},
      icon(mark),
      h("strong", {}, title),
      !verdict && within && h("span.muted", {}, `within ${within}`),
    ),
    h("pre", { dir: "ltr" }, entry.text.slice(lead.length)),
    !verdict &&
      h(
        ".buttons",
        {},
        button(".primary", answer("approve"), "Approve"),
        button("", answer("deny"), "Deny"),
        button(".quiet", answer("always"), "Always allow this"),
      ),
  );
}
