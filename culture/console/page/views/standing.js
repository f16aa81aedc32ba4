// What an agent is always allowed to do, and taking that back.

import { REFUSED } from "../irc/tags.js";
import { openDialog } from "./dialog.js";
import { button, h } from "./dom.js";
import { actButton } from "./orders.js";

/** @param {import("../model/app.js").App} app @param {string} nick */
export function openStanding(app, nick) {
  const title = `What ${nick} is always allowed`;
  const [items, footer] = [h("ul"), h("p.muted", { role: "status" }, "Asking…")];
  const close = button("", () => dialog.close(), "Close");
  const dialog = openDialog(title, h(".standing", {}, h("h2", {}, title), items, footer, close));
  /** @param {Error} error */
  const failed = ({ message }) => footer.replaceChildren(message);

  /** @param {import("../model/agents.js").Standing} standing */
  function item({ number, action, by }) {
    const revoke = async () => {
      const reply = await app.agents.commandOnce(nick, `!revoke ${number}`);
      if (reply && REFUSED in reply.tags) throw new Error(reply.text);
      if (reply) revoking.replaceWith(h("span.muted", {}, "Revoked"));
    };
    const revoking = actButton("", () => revoke().catch(failed), "Revoke");
    const text = h("pre", { dir: "ltr" }, action || "An action that an earlier version stored");
    return h("li", {}, h("div", {}, text, by && h("p.muted", {}, `Allowed by ${by}`)), revoking);
  }

  async function load(after = 0) {
    footer.replaceChildren("Asking…");
    const { standing, more } = await app.agents.standing(nick, after);
    items.append(...standing.map(item));
    const next = () => load(standing.at(-1)?.number).catch(failed);
    const end = items.children.length ? "" : "Nothing is always allowed.";
    footer.replaceChildren(more ? button("", next, "Show more") : end);
  }
  load().catch(failed);
}
