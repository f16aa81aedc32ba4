// What was written here and is not yet stored. Each has a key, so sending it twice is harmless.

import { Disconnected } from "../irc/connection.js";
import { linesFor } from "../irc/multiline.js";
import { KEY } from "../irc/tags.js";
import { inThread } from "./entry.js";
import { withLinks } from "./files.js";
import { linksOf } from "./uploads.js";

/** @typedef {import("../irc/session.js").Session} Session */
/** @typedef {import("./chats.js").Chats} Chats */
/** @typedef {import("./uploads.js").Upload} Upload */
/** @typedef {{key: string, target: string, thread: string | null, text: string, tags: Record<string, string>, uploads: readonly Upload[], error?: string | null}} Draft */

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
   * @param {readonly Upload[]} uploads It waits for these, and then ends with their links.
   */
  post(target, thread, text, tags = {}, uploads = []) {
    const clean = text.replace(/\r\n?/g, "\n").replaceAll("\0", "");
    this.waiting.push({ key: newKey(), target, thread, text: clean, tags, uploads });
    this.#flushAfter(uploads);
  }

  /** @param {string} key */
  retry(key) {
    const draft = this.waiting.find((each) => each.key === key);
    if (!draft) return;
    draft.error = null;
    for (const upload of draft.uploads) upload.retry();
    this.#flushAfter(draft.uploads);
  }

  /** @param {string} key */
  drop(key) {
    for (const upload of this.waiting.find((draft) => draft.key === key)?.uploads ?? [])
      upload.cancel();
    this.waiting = this.waiting.filter((draft) => draft.key !== key);
    this.#changed();
  }

  // One at a time, so that they arrive in order.
  async flush() {
    this.#changed();
    if (this.#sending) return;
    this.#sending = true;
    for (let draft; (draft = this.#next());) {
      try {
        const text = inThread(draft.thread, withLinks(draft.text, linksOf(draft.uploads)));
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

  // An upload holds up only what was written after it in the same conversation.
  #next() {
    const held = new Set();
    return this.waiting.find(({ target, uploads, error }) => {
      if (uploads.some(({ isRunning }) => isRunning)) held.add(target);
      return !error && !held.has(target);
    });
  }

  /** @param {readonly Upload[]} uploads */
  #flushAfter(uploads) {
    for (const { ended } of uploads) ended.then(() => this.flush());
    this.flush();
  }
}
