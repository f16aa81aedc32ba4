// The title of what is in view, and what can be done with it.

import { openDetails } from "./details.js";
import { button, h } from "./dom.js";
import { iconButton } from "./icons.js";
import { askToClose } from "./thread.js";

/**
 * A row for sync().
 * @param {import("../model/app.js").App} app
 */
export function titleRow(app, title = "Culture") {
  const { conversation, thread } = app.view ?? {};
  if (!conversation) {
    return { key: title, build: () => h(".title", {}, h("h1", {}, title)) };
  }
  const { name, topic, isChannel } = conversation;
  const known = thread && app.unread.countOf(conversation, thread);
  const about = isChannel ? topic : app.agents.find(name)?.state;
  const closable = Boolean(known && !known.closed);
  const build = () =>
    h(
      ".title",
      {},
      thread && button(".crumb", () => app.show(conversation), name),
      h("h1", {}, thread ?? name),
      h("span.about.muted", {}, !thread && about),
      thread &&
        closable &&
        iconButton("check", "Close this thread", () => askToClose(app, name, thread)),
      isChannel &&
        !thread &&
        iconButton("person", "About this channel", () => openDetails(app, name)),
    );
  return { key: "conversation", state: [name, thread, about, closable], build };
}
