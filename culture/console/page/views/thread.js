// Starting a thread, and closing one.

import { REPLY } from "../irc/tags.js";
import { openDialog } from "./dialog.js";
import { h } from "./dom.js";

const MAX_NAME = 32;

const slug = (text) =>
  text
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .replace(/^-/, "")
    .slice(0, MAX_NAME)
    .replace(/-$/, "");

// The thread exists once its first message is sent, which then quotes `entry`.
export function askForThread(app, conversation, entry) {
  const words = entry.text.slice(0, 200).replace(/@\S+/g, "").trim().split(/\s+/);
  const title = "Letters, digits and spaces or hyphens";
  const value = slug(words.slice(0, 3).join(" "));
  const name = h("input", { value, required: true, pattern: ".*[A-Za-z0-9].*", title });
  const submit = (event) => {
    event.preventDefault();
    dialog.close();
    app.show(conversation, { thread: slug(name.value), firstTags: { [REPLY]: entry.id } });
  };
  const form = h(
    "form.asking",
    { submit },
    h("label", {}, `Name the thread in ${conversation.name}`, name),
    h("button.primary", {}, "Start thread"),
  );
  const dialog = openDialog("Start a thread", form);
  name.select();
}

export function askToClose(app, channel, thread) {
  const summary = h("input", { maxlength: 100 });
  const submit = (event) => {
    event.preventDefault();
    dialog.close();
    app.chats.command("THREADCLOSE", channel, thread, summary.value).catch(app.failed);
  };
  const form = h(
    "form.asking",
    { submit },
    h("label", {}, `How did ${thread} end? (optional)`, summary),
    h("button.primary", {}, "Close thread"),
  );
  const dialog = openDialog("Close the thread", form);
}
