// How far one has read, what is unread, and which threads there are. The server counts.

import { fold } from "../irc/message.js";
import { Disconnected, Refused } from "../irc/connection.js";
import { KEY } from "../irc/tags.js";

/** @typedef {import("./conversation.js").Conversation} Conversation */
/** @typedef {import("./entry.js").Entry} Entry */
/**
 * A row of UNREAD. The last three are only a thread's.
 * @typedef {{
 *   name: string, unread: number, mentions: number, read: number,
 *   messages: number, last: number, closed: boolean,
 * }} Count
 */

// What changes within this time is asked for together.
const GATHER_MS = 150;
const OUTSIDE = "*";
const ALL = "";

export const MENTION = /(?<![\w@/.])@[\w-]*\w/g;

/**
 * A mark is the time of the last entry that was read. What follows that entry is new, whatever
 * time it has: a clock may have been set back, and two servers' clocks differ.
 * @param {Entry[]} entries
 * @param {number} mark
 */
export function after(entries, mark) {
  const index = entries.findLastIndex(({ time }) => time === mark);
  return index < 0 ? entries.filter(({ time }) => time > mark) : entries.slice(index + 1);
}

export class Unread {
  #session;
  #chats;
  #changed;
  /** @type {WeakMap<Conversation, Map<string, Count>>} By folded name, or `OUTSIDE`. */
  #counts = new WeakMap();
  /** @type {Map<Conversation, string>} What to count again: a thread, `OUTSIDE` or `ALL`. */
  #stale = new Map();
  #asking = false;

  /**
   * @param {import("../irc/session.js").Session} session
   * @param {import("./chats.js").Chats} chats
   * @param {() => void} changed
   */
  constructor(session, chats, changed) {
    this.#session = session;
    this.#chats = chats;
    this.#changed = changed;
  }

  /** @param {string} name */
  isMe(name) {
    return [fold(name), fold(`${this.#chats.network}-${name}`)].includes(fold(this.#session.nick));
  }

  /** @param {Entry} entry */
  mentionsMe({ text }) {
    const names = [/^[\w-]+(?=[:,] )/.exec(text) ?? [], text.match(MENTION) ?? []].flat();
    return names.some((name) => this.isMe(name.replace("@", "")));
  }

  /**
   * The channel's threads, the one last written in first.
   * @param {Conversation} conversation
   */
  threadsOf(conversation) {
    const rows = [...(this.#counts.get(conversation)?.values() ?? [])];
    return rows.filter(({ name }) => name !== OUTSIDE).sort((a, b) => b.last - a.last);
  }

  /** @type {(conversation: Conversation, thread?: string | null) => Count | undefined} */
  countOf(conversation, thread) {
    return this.#counts.get(conversation)?.get(fold(thread ?? OUTSIDE));
  }

  /** @type {(conversation: Conversation, thread?: string | null) => {count: number, urgent: boolean}} */
  tally(conversation, thread) {
    const row = this.countOf(conversation, thread);
    return { count: row?.unread ?? 0, urgent: Boolean(row?.mentions) };
  }

  /**
   * Few IRC clients set a mark, but one who spoke from such a client had read that far.
   * @type {(conversation: Conversation, thread?: string | null) => number}
   */
  mark(conversation, thread) {
    const mark =
      (thread ? this.countOf(conversation, thread)?.read : null) ?? conversation.readUntil;
    const newer = after(conversation.outline.shown(thread), mark);
    const own = newer.findLast(({ nick, tags }) => nick === this.#session.nick && !(KEY in tags));
    return own?.time ?? mark;
  }

  /** @type {(conversation: Conversation, thread?: string | null) => void} */
  markRead(conversation, thread) {
    const { name, outline } = conversation;
    const row = this.countOf(conversation, thread);
    const entries = thread ? outline.shown(thread) : outline.messages;
    const time = entries.at(-1)?.time;
    const mark = thread ? row?.read : conversation.readUntil;
    if (!time || mark === undefined || !after(entries, mark).length) return;
    if (!this.#session.connection) return;
    if (row) Object.assign(row, { unread: 0, mentions: 0, read: time });
    if (!thread) conversation.readUntil = time;
    const moment = `timestamp=${new Date(time).toISOString()}`;
    const marking = thread
      ? this.#session.ask("MARKTHREAD", name, thread, moment)
      : this.#session.ask("MARKREAD", name, moment);
    marking.catch(unlessGone);
    // The channel shows each thread's first message, so reading it may change a thread's count.
    const anyThread = this.threadsOf(conversation).some(({ unread }) => unread);
    this.recount(conversation, thread ?? (anyThread || this.#asking ? ALL : OUTSIDE));
  }

  /**
   * Asks the server soon, for one thread, for "*", which is what is outside threads, or for all.
   * @param {Conversation} conversation
   */
  recount(conversation, part = ALL) {
    this.#stale.set(conversation, (this.#stale.get(conversation) ?? part) === part ? part : ALL);
    if (!this.#asking) this.#askAll();
  }

  async #askAll() {
    this.#asking = true;
    try {
      while (this.#stale.size) {
        await new Promise((resolve) => setTimeout(resolve, GATHER_MS));
        const stale = [...this.#stale];
        this.#stale.clear();
        // The server answers in order, so asking all at once would hold up what is in view.
        for (const each of stale) await this.#ask(...each).catch(unlessGone);
        this.#changed();
      }
    } finally {
      this.#asking = false;
    }
  }

  /** @type {(conversation: Conversation, part: string) => Promise<void>} */
  async #ask(conversation, part) {
    const readBefore = new Map(
      [...(this.#counts.get(conversation) ?? [])].map(([key, row]) => [key, row.read]),
    );
    const reply = await this.#session.ask("UNREAD", conversation.name, ...(part ? [part] : []));
    const old = this.#counts.get(conversation);
    const counts = new Map(part ? old : []);
    for (const { command, params } of reply) {
      if (command !== "UNREAD") continue;
      const [key, row] = [fold(params[1]), JSON.parse(params[2])];
      // What was read here while the answer was on its way stays read.
      const held = old?.get(key);
      const isNewer = held && held.read !== readBefore.get(key);
      counts.set(key, isNewer ? held : { ...row, name: params[1], read: Date.parse(row.read) });
    }
    this.#counts.set(conversation, counts);
  }
}

/**
 * All is counted again at the next connection, and a channel that one has left needs no count.
 * @param {unknown} error
 */
function unlessGone(error) {
  if (!(error instanceof Disconnected || error instanceof Refused)) throw error;
}
