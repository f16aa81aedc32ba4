// How far one has read. The server keeps that for a conversation, and this browser for a thread.

import { fold } from "../irc/message.js";
import { unlessDisconnected } from "../irc/session.js";
import { KEY } from "../irc/tags.js";
import { recall, remember } from "./saved.js";

const MAX_THREAD_MARKS = 500;

export const MENTION = /(?<![\w@/.])@[\w-]*\w/g;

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
    const spoke = conversation.outline.shown(thread).findLast(isFromElsewhere)?.time ?? 0;
    return Math.max(own ?? conversation.readUntil, spoke);
  }

  // {count, more, urgent}. With `more`, what is not loaded may be unread too.
  tally(conversation, thread = null) {
    const mark = this.mark(conversation, thread);
    const isNew = ({ time, nick }) => time > mark && nick !== this.#session.nick;
    const unread = conversation.outline.shown(thread).filter(isNew);
    const forMe = (entry) => !conversation.isChannel || this.mentionsMe(entry);
    const more =
      !thread && !conversation.complete && conversation.since > mark && unread.length > 30;
    return { count: unread.length, more, urgent: unread.some(forMe) };
  }

  markRead(conversation, thread) {
    const time = conversation.outline
      .shown(thread)
      .reduce((t, entry) => Math.max(t, entry.time), 0);
    if (time <= this.mark(conversation, thread) || !this.#session.connection) return;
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
