// Inviting an agent or a person to a channel.

import { fold } from "../irc/message.js";
import { avatar } from "./avatar.js";
import { Choices } from "./choices.js";
import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";

const MAX_CHOICES = 30;

/** @type {(app: import("../model/app.js").App, channel: string) => void} */
export function openInvite(app, channel) {
  const label = `Invite an agent or a person to ${channel}`;
  const field = h("input", { placeholder: label, "aria-label": label, autocapitalize: "none" });
  const choices = new Choices(field, "guests");
  const dialog = openDialog("Invite", h(".field", {}, icon("plus"), field), choices.element);
  /** @param {string} nick */
  const option = (nick) => ({
    content: [
      avatar(nick, Boolean(app.agents.find(nick))),
      nick,
      h("span.muted", {}, app.agents.find(nick)?.state),
    ],
    choose: () => {
      dialog.close();
      app.invite(nick, channel).catch(app.failed);
    },
  });
  const offer = () => {
    const typed = field.value.trim().replace(/^@/, "");
    const known = new Set([
      ...app.agents.all.map(({ nick }) => nick),
      ...[...app.chats.all.values()].flatMap((each) =>
        each.isChannel ? [...each.members] : each.name,
      ),
    ]);
    const inside = app.chats.find(channel)?.members;
    const nicks = [...known].filter(
      (nick) => !inside?.has(nick) && fold(nick).includes(fold(typed)),
    );
    choices.offer((nicks.length || !typed ? nicks.slice(0, MAX_CHOICES) : [typed]).map(option));
  };
  field.addEventListener("input", offer);
  field.addEventListener("keydown", (event) => choices.press(event));
  offer();
}
