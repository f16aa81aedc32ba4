// What was written here and is not yet stored. Each has a key, so sending it twice is harmless.

import { Disconnected } from "../irc/connection.js";
import { linesFor } from "../irc/multiline.js";
import { KEY } from "../irc/tags.js";
import { inThread } from "./entry.js";

function newKey() {
  return [...crypto.getRandomValues(new Uint32Array(3))].map((part) => part.toString(36)).join("");
}

export class Outbox {
  // {key, target, thread, text, tags, error}
  waiting = [];
  #session;
  #chats;
  #changed;
  #sending = false;

  constructor(session, chats, changed) {
    this.#session = session;
    this.#chats = chats;
    this.#changed = changed;
  }

  post(target, thread, text, tags = {}) {
    const clean = text.replace(/\r\n?/g, "\n").replaceAll("\0", "");
    this.waiting.push({ key: newKey(), target, thread, text: clean, tags });
    this.flush();
  }

  retry(key) {
    for (const draft of this.waiting) if (draft.key === key) draft.error = null;
    this.flush();
  }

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
        draft.error = error.message;
      }
    }
    this.#sending = false;
    this.#changed();
  }
}
