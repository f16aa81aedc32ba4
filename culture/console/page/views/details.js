// A channel's topic and members, and the way out of it.

import { avatar } from "./avatar.js";
import { openDialog } from "./dialog.js";
import { button, h } from "./dom.js";
import { counted } from "./wording.js";

export function openDetails(app, name) {
  const { topic, members } = app.chats.find(name);
  const closing = (act) => () => {
    dialog.close();
    act();
  };
  const member = (nick) => {
    const agent = app.agents.find(nick);
    const write = closing(() => app.show(app.chats.open(nick)));
    return button(
      ".place",
      write,
      avatar(nick, agent),
      h("span.name", {}, nick),
      h("span.muted", {}, agent?.state),
    );
  };
  const leave = closing(() => app.chats.command("PART", name).catch(app.failed));
  const content = h(
    ".asking",
    {},
    h("div", {}, h("h2", {}, name), h("p.muted", {}, topic || counted(members.size, "member"))),
    h(".members", {}, [...members].sort().map(member)),
    button("", leave, "Leave channel"),
  );
  const dialog = openDialog(name, content);
}
