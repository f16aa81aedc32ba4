// What is typed after a slash. It is carried out or refused, and never posted.

import { isChannel } from "../irc/message.js";

/** @typedef {import("./app.js").App} App */
/** @typedef {{conversation: import("./conversation.js").Conversation, thread?: string | null}} Here */

// A path, such as /etc/hosts, and a comment, such as /* or //, are not commands.
const COMMAND = /^\s*\/([^\s/*]*)(?:\s+(.*))?$/s;

/** @param {string} text */
export function commandIn(text) {
  const match = COMMAND.exec(text);
  return match && { name: match[1].toLowerCase(), argument: (match[2] ?? "").trim() };
}

/**
 * Two slashes before a word stand for one.
 * @param {string} text
 */
export const unescaped = (text) => text.replace(/^\/(?=\/[a-z]+(?:\s|$))/i, "");

/**
 * @type {Record<string, {
 *   usage: string, takes: RegExp, run: (app: App, here: Here, ...words: string[]) => unknown,
 * }>}
 */
const COMMANDS = {
  msg: {
    usage: "/msg name text",
    takes: /^@?(\S+)\s+(.+)$/s,
    async run(app, _, name, text) {
      const conversation = await app.showPlace(name);
      app.outbox.post(conversation.name, null, text);
    },
  },
  query: { usage: "/query name", takes: /^@?(\S+)$/, run: (app, _, name) => app.showPlace(name) },
  join: {
    usage: "/join #channel",
    takes: /^#?([^\s,]+)(?: +(\S+))?$/,
    run: (app, _, name, key) => app.join(`#${name}`, key),
  },
  part: {
    usage: "/part",
    takes: /^$/,
    run: (app, here) => app.chats.command("PART", channelOf(here)),
  },
  me: {
    usage: "/me does something",
    takes: /^(.+)$/,
    // A thread's mark must come first in the text, and so must an action's.
    run: (app, { conversation, thread = null }, text) =>
      app.outbox.post(
        conversation.name,
        thread,
        thread ? `${app.session.nick} ${text}` : `\x01ACTION ${text}\x01`,
      ),
  },
  topic: {
    usage: "/topic text",
    takes: /^(.+)$/,
    run: (app, here, text) => app.chats.command("TOPIC", channelOf(here), text),
  },
  invite: {
    usage: "/invite name",
    takes: /^@?(\S+)$/,
    run: (app, here, name) => app.invite(name, channelOf(here)),
  },
};

/**
 * Rejects with the reason if it cannot be done.
 * @param {App} app
 * @param {Here} here
 * @param {{name: string, argument: string}} command
 */
export async function carryOut(app, here, { name, argument }) {
  if (!Object.hasOwn(COMMANDS, name)) {
    const known = Object.keys(COMMANDS).map((each) => `/${each}`);
    throw new Error(`The commands are ${known.join(", ")}. To send a slash first, type two.`);
  }
  const { usage, takes, run } = COMMANDS[name];
  const words = takes.exec(argument);
  if (!words) throw new Error(`Write it as: ${usage}`);
  await run(app, here, ...words.slice(1));
}

/** @param {Here} here */
function channelOf({ conversation: { name } }) {
  if (!isChannel(name)) throw new Error("That works only in a channel.");
  return name;
}
