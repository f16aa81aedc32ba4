// What was written here and is not yet stored. Each has a key, so sending it twice is harmless.

import { Disconnected } from "../irc/connection.js";
import { linesFor } from "../irc/multiline.js";
import { KEY } from "../irc/tags.js";
import { inThread } from "./entry.js";

/** @typedef {import("../irc/session.js").Session} Session */
/** @typedef {import("./chats.js").Chats} Chats */
/** @typedef {{key: string, target: string, thread: string | null, text: string, tags: Record<string, string>, error?: string | null}} Draft */

function newKey() {
  return [...crypto.getRandomValues(new Uint32Array(3))].map((part) => part.toString(36)).join("");
}

export class Outbox {
  /** @type {Draft[]} */
  waiting = [];
  #session;
  #chats;
  #changed;
  #sending = false;

  /**
   * @param {Session} session
   * @param {Chats} chats
   * @param {() => void} changed
   */
  constructor(session, chats, changed) {
    this.#session = session;
    this.#chats = chats;
    this.#changed = changed;
  }

  /**
   * @param {string} target
   * @param {string | null} thread
   * @param {string} text
   * @param {Record<string, string>} tags
   */
  post(target, thread, text, tags = {}) {
    const clean = text.replace(/\r\n?/g, "\n").replaceAll("\0", "");
    this.waiting.push({ key: newKey(), target, thread, text: clean, tags });
    this.flush();
  }

  /** @param {string} key */
  retry(key) {
    for (const draft of this.waiting) if (draft.key === key) draft.error = null;
    this.flush();
  }

  /** @param {string} key */
  drop(key) {
    this.waiting = this.waiting.filter((draft) => draft.key !== key);
    this.#changed();
  }

  // One at a time, so that they arrive in order.
  async flush() {
    this.#changed();
    if (this.#sending) return;
    this.#sending = true;
    for (let draft; (draft = this.waiting.find(({ error }) => !error));) {
      const text = inThread(draft.thread, draft.text);
      try {
        const lines = linesFor(draft.target, text, { ...draft.tags, [KEY]: draft.key });
        for (const message of await this.#session.exchange(lines)) this.#chats.hear(message);
        this.drop(draft.key);
      } catch (error) {
        if (error instanceof Disconnected) break;
        draft.error = /** @type {Error} */ (error).message;
      }
    }
    this.#sending = false;
    this.#changed();
  }
}
