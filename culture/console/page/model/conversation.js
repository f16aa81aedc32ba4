// A channel or a DM: an unbroken run of its history, up to now.

import { fold, isChannel } from "../irc/message.js";
import { entriesOf } from "./entry.js";
import { Outline } from "./outline.js";

/** @typedef {import("./entry.js").Entry} Entry */

const PAGE = "100";
const MAX_ENTRIES = 3000;
const MAX_THREAD_ENTRIES = "1000";
const NO_SUCH_THREAD = "404";

export class Conversation {
  topic = "";
  /** @type {Set<string>} */
  members = new Set();
  /** @type {Map<string, number>} By nick: until when they are shown as typing. */
  typing = new Map();
  loaded = false;
  // Whether there is nothing earlier to load.
  complete = false;
  readUntil = 0;
  #session;
  /** @type {Entry[]} */
  #entries = [];
  /** @type {Entry[]} The thread that was opened last, which may have begun before the entries. */
  #thread = [];
  /** @type {Outline | null} */
  #outline = null;
  /**
   * What was held when the connection broke, since there may be a gap after it; null if none can be.
   * @type {Set<Entry> | null}
   */
  #stale = new Set();

  /**
   * @param {import("../irc/session.js").Session} session
   * @param {string} name
   */
  constructor(session, name) {
    this.#session = session;
    this.name = name;
    this.key = fold(name);
    this.isChannel = isChannel(name);
  }

  // Whether its latest messages have yet to be read on this connection.
  get isBehind() {
    return this.#stale !== null;
  }

  get outline() {
    return (this.#outline ??= new Outline(this.#entries, this.#session.nick, this.#thread));
  }

  /** @param {Entry} entry */
  add(entry) {
    if (this.#entries.some(({ id }) => id === entry.id)) return;
    const thread = this.#thread[0]?.thread;
    if (thread && fold(thread) === fold(entry.thread ?? ""))
      this.#thread = [...this.#thread, entry].slice(-MAX_ENTRIES);
    this.#keepNewest([...this.#entries, entry]);
  }

  /** @param {string} id */
  remove(id) {
    this.#thread = this.#thread.filter((entry) => entry.id !== id);
    this.#set(this.#entries.filter((entry) => entry.id !== id));
  }

  interrupt() {
    const stale = (this.#stale ??= new Set(this.#entries));
    this.#set(this.#entries.filter((entry) => stale.has(entry)));
  }

  // If more was missed than a page holds, the old entries go, and scrolling brings them back.
  async loadLatest() {
    const page = await this.#history("LATEST", "*");
    const ids = new Set(page.map(({ id }) => id));
    const joint = this.#entries.findIndex(({ id }) => id === page[0]?.id);
    const earlier = this.#entries.slice(0, Math.max(joint, 0));
    const unbroken = joint >= 0 && (this.#stale?.has(this.#entries[joint]) ?? true);
    const after = this.#entries.slice(this.#entries.findLastIndex(({ id }) => ids.has(id)) + 1);
    if (!unbroken) this.complete = !page.length;
    this.#set([
      ...(unbroken ? earlier : []),
      ...page,
      ...after.filter((e) => !this.#stale?.has(e)),
    ]);
    this.#stale = null;
    this.loaded = true;
    const thread = this.#thread[0]?.thread;
    if (thread) await this.loadThread(thread);
  }

  async loadEarlier() {
    const first = this.#entries[0];
    const page = first ? await this.#history("BEFORE", `msgid=${first.id}`).catch(ifGone) : [];
    if (first !== this.#entries[0]) return;
    this.complete = !page.length;
    this.#set([...page, ...this.#entries]);
  }

  /** @param {string} name */
  async loadThread(name) {
    const reading = this.#session.ask("THREAD", "READ", this.name, name, MAX_THREAD_ENTRIES);
    this.#thread = await reading.then(entriesOf, ifGone);
    this.#outline = null;
  }

  /**
   * A conversation of its own, which holds what was said around that message and hears nothing new.
   * @param {string} msgid
   */
  async excerpt(msgid) {
    const excerpt = new Conversation(this.#session, this.name);
    excerpt.#set(await this.#history("AROUND", `msgid=${msgid}`).catch(ifGone));
    return Object.assign(excerpt, { loaded: true, readUntil: Infinity });
  }

  /**
   * Loads the next page of an excerpt. Once that reaches what is held here, the two become one.
   * @param {Conversation} excerpt
   * @returns {Promise<boolean>} Whether the excerpt is no longer needed.
   */
  async extend(excerpt) {
    const last = excerpt.#entries.at(-1);
    const page = last ? await this.#history("AFTER", `msgid=${last.id}`).catch(ifGone) : [];
    const entries = [...excerpt.#entries, ...page];
    const held = new Set(this.#entries.map(({ id }) => id));
    const joint = entries.findIndex(({ id }) => held.has(id));
    if (joint > 0) {
      this.complete = excerpt.complete;
      this.#keepNewest([...entries.slice(0, joint), ...this.#entries]);
    }
    excerpt.#keepNewest(entries);
    return joint >= 0 || !page.length;
  }

  /** @type {(subcommand: string, reference: string) => Promise<Entry[]>} */
  async #history(subcommand, reference) {
    return entriesOf(
      await this.#session.ask("CHATHISTORY", subcommand, this.name, reference, PAGE),
    );
  }

  /** @param {Entry[]} entries */
  #keepNewest(entries) {
    // One who has scrolled back past the limit keeps as much as they have loaded.
    const most = Math.max(MAX_ENTRIES, this.#entries.length);
    if (entries.length > most) this.complete = false;
    this.#set(entries.slice(-most));
  }

  /** @param {Entry[]} entries */
  #set(entries) {
    this.#entries = entries;
    this.#outline = null;
  }
}

/**
 * @param {Error & {code?: string}} error
 * @returns {Entry[]}
 */
function ifGone(error) {
  if (error.code === "UNKNOWN_MSGID" || error.code === NO_SUCH_THREAD) return [];
  throw error;
}
