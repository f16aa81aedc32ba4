// Asks the server for the trees of messages that have Markdown in them.

import { loginHeader } from "../irc/login.js";

/** @typedef {{text: string, notice?: boolean}} Source */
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
   * By source: a tree, or null for one that is shown as it is.
   * @type {WeakMap<Source, Tree | null>}
   */
  #trees = new WeakMap();
  /** @type {Set<Source>} */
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

  /** @param {Source} source */
  treeOf(source) {
    if (this.#trees.has(source)) return this.#trees.get(source) ?? null;
    if (source.notice || source.text.length > MAX_CHARACTERS || !MARKUP.test(source.text)) {
      this.#trees.set(source, null);
    } else {
      this.#wanted.add(source);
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

  /** @param {Source[]} sources */
  async #fetch(sources) {
    const response = await fetch("_console/render", {
      method: "POST",
      headers: loginHeader(this.#login),
      body: JSON.stringify(sources.map(({ text }) => text)),
    });
    if (!response.ok) throw new Error(await response.text());
    /** @type {(Tree | null)[]} */
    const trees = await response.json();
    trees.forEach((tree, at) => {
      this.#trees.set(sources[at], tree);
      this.#wanted.delete(sources[at]);
    });
    this.#changed();
  }
}
