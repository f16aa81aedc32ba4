// What a conversation's entries add up to: messages and threads.

import { fold, isChannel } from "../irc/message.js";
import { ASIDE } from "../irc/tags.js";

/** @typedef {import("./entry.js").Entry} Entry */
/** @typedef {{name: string, messages: Entry[]}} Thread */

export class Outline {
  /** @type {Entry[]} */
  messages = [];
  /** @type {Map<string, Entry>} */
  byId = new Map();
  /**
   * By folded name.
   * @type {Map<string, Thread>}
   */
  threads = new Map();
  /**
   * Commands that buttons sent, and their replies.
   * @type {Entry[]}
   */
  asides = [];
  /** @type {Map<string, Thread>} */
  #threadOf = new Map();

  /**
   * @param {Entry[]} entries
   * @param {string} me
   * @param {Entry[]} thread One thread's messages. Those before the entries are shown only in it.
   */
  constructor(entries, me, thread = []) {
    const held = new Set(entries.map(({ id }) => id));
    for (const entry of thread) if (!held.has(entry.id)) this.#place(entry);
    this.messages = [];
    const commands = new Set();
    for (const entry of entries) {
      if (ASIDE in entry.tags && entry.nick === me && !isChannel(entry.target))
        commands.add(entry.id);
      if (commands.has(entry.notice ? entry.replyTo : entry.id)) this.asides.push(entry);
      else if (entry.spoken) this.#place(entry);
    }
  }

  /**
   * The thread's messages; or with none, the channel's, where each thread shows its first.
   * @param {string | null} [thread]
   */
  shown(thread) {
    if (thread) return this.threads.get(fold(thread))?.messages ?? [];
    const seen = new Set();
    return this.messages.filter((entry) => {
      const key = this.threadOf(entry) ?? entry;
      return !seen.has(key) && seen.add(key);
    });
  }

  /** @param {Entry} entry */
  threadOf(entry) {
    return this.#threadOf.get(entry.id);
  }

  /** @param {Entry} entry */
  #place(entry) {
    this.messages.push(entry);
    this.byId.set(entry.id, entry);
    const name = entry.thread ?? this.#threadOf.get(entry.replyTo)?.name;
    if (!name) return;
    const thread = this.threads.get(fold(name)) ?? { name, messages: [] };
    this.threads.set(fold(name), thread);
    thread.messages.push(entry);
    this.#threadOf.set(entry.id, thread);
  }
}
