// The title of what is in view, and what can be done with it.

import { fold } from "../irc/message.js";
import { button, h } from "./dom.js";
import { iconButton } from "./icons.js";
import { openDialog } from "./dialog.js";
import { counted } from "./wording.js";

// A row for sync().
export function titleRow(app) {
  const { conversation, thread, digestSince } = app.view ?? {};
  if (!conversation) {
    const title = digestSince ? "Digest" : "Culture";
    return { key: title, build: () => h(".title", {}, h("h1", {}, title)) };
  }
  const { name, topic, members, isChannel, outline } = conversation;
  const known = thread && outline.threads.get(fold(thread));
  const about = isChannel ? topic || counted(members.size, "member") : app.agents.find(name)?.state;
  const closable = Boolean(known && !known.closed);
  const leave = () => confirm(app, `Leave ${name}?`, "Leave", "PART", name);
  const close = () => confirm(app, `Close ${thread}? Nobody can add to it then.`, "Close thread", "THREADCLOSE", name, thread);
  const build = () =>
    h(
      ".title",
      {},
      thread && button(".crumb", () => app.show(app.chats.find(name)), name),
      h("h1", {}, thread ?? name),
      h("span.about.muted", { title: [...members].join(", ") }, !thread && about),
      closable && iconButton("check", "Close this thread", close),
      isChannel && !thread && iconButton("leave", "Leave this channel", leave),
    );
  return { key: "conversation", state: [name, thread, about, closable, members.size], build };
}

function confirm(app, question, label, ...command) {
  const submit = (event) => {
    event.preventDefault();
    dialog.close();
    app.chats.command(...command).catch(app.failed);
  };
  const form = h("form.asking", { submit }, h("p", {}, question), h("button.primary", {}, label));
  const dialog = openDialog(label, form);
}
