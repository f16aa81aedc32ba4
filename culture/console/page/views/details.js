// A channel's topic, members and threads, and the ways into and out of it.

import { avatar } from "./avatar.js";
import { openDialog } from "./dialog.js";
import { button, h } from "./dom.js";
import { icon } from "./icons.js";
import { openInvite } from "./invite.js";
import { counted } from "./wording.js";

/** @type {(app: import("../model/app.js").App, name: string) => void} */
export function openDetails(app, name) {
  const channel = app.chats.find(name);
  if (!channel) return;
  const { topic, members } = channel;
  /** @param {() => unknown} act */
  const closing = (act) => () => {
    dialog.close();
    act();
  };
  /** @param {string} nick */
  const member = (nick) => {
    const agent = app.agents.find(nick);
    return button(
      ".place",
      closing(() => app.show(app.chats.open(nick))),
      avatar(nick, Boolean(agent)),
      h("span.name", {}, nick),
      h("span.muted", {}, agent?.state),
    );
  };
  const threads = app.unread.threadsOf(channel).map((thread) =>
    button(
      ".place",
      closing(() => app.show(channel, { thread: thread.name })),
      icon("thread"),
      h("span.name", {}, thread.name),
      h("span.muted", {}, counted(thread.messages, "message"), thread.closed && ", closed"),
    ),
  );
  const leave = closing(() => app.chats.command("PART", name).catch(app.failed));
  const content = h(
    ".asking",
    {},
    h("div", {}, h("h2", {}, name), h("p.muted", {}, topic || counted(members.size, "member"))),
    h(".members", {}, [...members].sort().map(member), threads),
    h(
      ".buttons",
      {},
      button("", leave, "Leave channel"),
      button(
        ".primary",
        closing(() => openInvite(app, name)),
        "Invite",
      ),
    ),
  );
  const dialog = openDialog(name, content);
}
