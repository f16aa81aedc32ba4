// A line of a conversation: something said, or tags about something said.

import { isChannel } from "../irc/message.js";
import { AGENT, REPLY, THREAD } from "../irc/tags.js";
import { filesIn, withoutLinks } from "./files.js";

/** @typedef {import("../irc/message.js").Message} Message */
/** @typedef {ReturnType<typeof entryOf>} Entry */

// Colours and bold as IRC clients send them.
const FORMATTING = /[\x02\x0f\x11\x16\x1d-\x1f]|\x03(?:\d\d?(?:,\d\d?)?)?/g;
const THREAD_MARK = /^\[thread:[A-Za-z0-9-]+\][ \n]/;

/** @param {string} text */
export const withoutThreadMark = (text) => text.replace(THREAD_MARK, "");

/**
 * Any client can write in a thread, since the text itself says so. Code keeps its first line.
 * @type {(thread: string | null, text: string) => string}
 */
export const inThread = (thread, text) =>
  thread ? `[thread:${thread}]${text.includes("\n") ? "\n" : " "}${text}` : text;

/** @param {Message} message */
export function entryOf({ tags, nick, command, params: [target, raw = ""] }) {
  const thread = (isChannel(target) && tags[THREAD]) || null;
  const unmarked = thread ? withoutThreadMark(raw) : raw;
  const text = unmarked.replace(FORMATTING, "");
  const action = /^\x01ACTION (.*?)\x01?$/s.exec(text);
  // Such as VERSION. In a channel it is shown, since an agent there may be given it to read.
  const isClientQuery = !action && !isChannel(target) && raw.startsWith("\x01");
  const files = filesIn(tags);
  const whole = action ? `${nick} ${action[1]}` : text;
  const notice = command === "NOTICE" || Boolean(action);
  return {
    id: tags.msgid,
    time: tags.time ? Date.parse(tags.time) : Date.now(),
    nick,
    target,
    text: whole,
    files,
    // What is shown above the files.
    caption: { text: withoutLinks(whole, files), notice },
    spoken: command !== "TAGMSG" && !isClientQuery,
    notice,
    agent: AGENT in tags,
    bot: "bot" in tags,
    replyTo: tags[REPLY] ?? tags["+draft/reply"],
    thread,
    tags,
  };
}

/** @param {Message[]} messages */
export const entriesOf = (messages) =>
  messages.filter(({ command }) => /^(PRIVMSG|NOTICE|TAGMSG)$/.test(command)).map(entryOf);
