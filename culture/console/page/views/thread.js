// Starting a thread, and closing one.

import { freeName, nameFrom, slug } from "../model/naming.js";
import { openDialog } from "./dialog.js";
import { h } from "./dom.js";

/** @typedef {import("../model/app.js").App} App */

/**
 * The thread exists once its first message is sent, which then quotes `entry`.
 * @param {App} app
 * @param {import("../model/conversation.js").Conversation} conversation
 * @param {import("../model/entry.js").Entry} entry
 */
export function askForThread(app, conversation, entry) {
  const name = h("input", {
    value: nameFrom(entry.caption.text || entry.files[0]?.name || ""),
    required: true,
  });
  const problem = h("p.problem", { role: "alert" });
  /** @param {Event} event */
  const submit = async (event) => {
    event.preventDefault();
    try {
      if (!slug(name.value)) throw new Error("The name needs a Latin letter or a digit.");
      const thread = await freeName(app.session, conversation.name, name.value);
      dialog.close();
      app.show(conversation, { thread, from: entry.id });
    } catch (error) {
      problem.textContent = /** @type {Error} */ (error).message;
    }
  };
  const form = h(
    "form.asking",
    { submit },
    h("label", {}, `Name the thread in ${conversation.name}`, name),
    problem,
    h("button.primary", {}, "Start thread"),
  );
  const dialog = openDialog("Start a thread", form);
  name.select();
}

/** @type {(app: App, channel: string, thread: string) => void} */
export function askToClose(app, channel, thread) {
  const summary = h("input", { maxlength: 100 });
  /** @param {Event} event */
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
