// How far one has read. The server keeps that for a conversation, and this browser for a thread.

import { fold } from "../irc/message.js";
import { unlessDisconnected } from "../irc/session.js";
import { KEY } from "../irc/tags.js";
import { recall, remember } from "./saved.js";

const MAX_THREAD_MARKS = 500;

export const MENTION = /(?<![\w@/.])@[\w-]*\w/g;

// A mark is the time of the last entry that was read. What follows that entry is new, whatever
// time it has: a clock may have been set back, and two servers' clocks differ.
export function after(entries, mark) {
  const index = entries.findLastIndex(({ time }) => time === mark);
  return index < 0 ? entries.filter(({ time }) => time > mark) : entries.slice(index + 1);
}

export class Unread {
  #session;
  #chats;
  #threadMarks;

  constructor(session, chats) {
    this.#session = session;
    this.#chats = chats;
    this.#threadMarks = new Map(recall(`threads ${session.login.account}`));
  }

  isMe(name) {
    return [fold(name), fold(`${this.#chats.network}-${name}`)].includes(fold(this.#session.nick));
  }

  mentionsMe({ text }) {
    const names = [/^[\w-]+(?=[:,] )/.exec(text) ?? [], text.match(MENTION) ?? []].flat();
    return names.some((name) => this.isMe(name.replace("@", "")));
  }

  // Few IRC clients set a mark, but one who spoke from such a client had read that far.
  mark(conversation, thread) {
    const own = thread ? this.#threadMarks.get(keyOf(conversation, thread)) : null;
    const isFromElsewhere = ({ nick, tags }) => nick === this.#session.nick && !(KEY in tags);
    const mark = own ?? conversation.readUntil;
    return after(conversation.outline.shown(thread), mark).findLast(isFromElsewhere)?.time ?? mark;
  }

  // {count, more, urgent}. With `more`, what is not loaded may be unread too.
  tally(conversation, thread = null) {
    const mark = this.mark(conversation, thread);
    const isTheirs = ({ nick }) => nick !== this.#session.nick;
    const unread = after(conversation.outline.shown(thread), mark).filter(isTheirs);
    const forMe = (entry) => !conversation.isChannel || this.mentionsMe(entry);
    const more =
      !thread && !conversation.complete && conversation.since > mark && unread.length > 30;
    return { count: unread.length, more, urgent: unread.some(forMe) };
  }

  markRead(conversation, thread) {
    const entries = conversation.outline.shown(thread);
    if (!after(entries, this.mark(conversation, thread)).length) return;
    if (!this.#session.connection) return;
    const { time } = entries.at(-1);
    if (thread) {
      this.#markThread(conversation, thread, time);
      return;
    }
    // Until now, a thread with no mark of its own has gone by the channel's.
    for (const { name, messages } of conversation.outline.threads.values()) {
      const mark = this.mark(conversation, name);
      this.#markThread(conversation, name, Math.max(mark, messages[0].time));
    }
    conversation.readUntil = time;
    const moment = `timestamp=${new Date(time).toISOString()}`;
    this.#session.ask("MARKREAD", conversation.name, moment).catch(unlessDisconnected);
  }

  #markThread(conversation, thread, time) {
    this.#threadMarks.delete(keyOf(conversation, thread));
    this.#threadMarks.set(keyOf(conversation, thread), time);
    const marks = [...this.#threadMarks].slice(-MAX_THREAD_MARKS);
    remember(`threads ${this.#session.login.account}`, marks);
  }
}

const keyOf = (conversation, thread) => `${conversation.key} ${fold(thread)}`;
