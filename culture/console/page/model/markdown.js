// Asks the server for the trees of messages that have Markdown in them.

/** @typedef {import("./entry.js").Entry} Entry */
/** @typedef {string | [string, Record<string, string>, ...any[]]} TreeNode */
/** @typedef {TreeNode[]} Tree */

const BATCH_TEXTS = 50;
const MAX_CHARACTERS = 200_000;
const RETRY_MS = 5000;
const MARKUP = /[`*_~|[<\\]|^\s*(?:[-+>#]|\d+[.)])|^(?: {4}|\t)/m;

export class Markdown {
  #login;
  #changed;
  /**
   * By entry: a tree, or null for one that is shown as it is.
   * @type {WeakMap<Entry, Tree | null>}
   */
  #trees = new WeakMap();
  /** @type {Set<Entry>} */
  #wanted = new Set();
  #fetching = false;

  /**
   * @param {import("../irc/login.js").Login} login
   * @param {() => void} changed
   */
  constructor(login, changed) {
    this.#login = login;
    this.#changed = changed;
  }

  /** @param {Entry} entry */
  treeOf(entry) {
    if (this.#trees.has(entry)) return this.#trees.get(entry) ?? null;
    if (entry.notice || entry.text.length > MAX_CHARACTERS || !MARKUP.test(entry.text)) {
      this.#trees.set(entry, null);
    } else {
      this.#wanted.add(entry);
      queueMicrotask(() => this.#fetchAll());
    }
    return null;
  }

  async #fetchAll() {
    if (this.#fetching) return;
    this.#fetching = true;
    try {
      while (this.#wanted.size) await this.#fetch(this.#newestWanted());
    } catch {
      // Meanwhile the text is shown as it is. Drawing it again asks again.
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      this.#wanted.clear();
      this.#changed();
    }
    this.#fetching = false;
  }

  #newestWanted() {
    let room = MAX_CHARACTERS;
    const newest = [...this.#wanted].reverse().slice(0, BATCH_TEXTS);
    return newest.filter(({ text }) => (room -= text.length) >= 0);
  }

  /** @param {Entry[]} entries */
  async #fetch(entries) {
    const response = await fetch("_console/render", {
      method: "POST",
      headers: { "X-Culture-Login": `${this.#login.account} ${this.#login.token}` },
      body: JSON.stringify(entries.map(({ text }) => text)),
    });
    if (!response.ok) throw new Error(await response.text());
    /** @type {(Tree | null)[]} */
    const trees = await response.json();
    trees.forEach((tree, at) => {
      this.#trees.set(entries[at], tree);
      this.#wanted.delete(entries[at]);
    });
    this.#changed();
  }
}
