// What has been typed and not sent. This browser keeps it until one logs out.

import { recall, remember } from "./saved.js";

const MAX_DRAFTS = 50;
const MAX_CHARACTERS = 1_000_000;

export class Drafts {
  #name;

  /** @param {string} account */
  constructor(account) {
    this.#name = `drafts ${account}`;
  }

  /** @param {string} place */
  get(place) {
    return this.#all().get(place) ?? "";
  }

  /**
   * Past the limits, the oldest go.
   * @param {string} place
   * @param {string} text
   */
  set(place, text) {
    const all = this.#all();
    all.delete(place);
    if (text && text.length <= MAX_CHARACTERS) all.set(place, text);
    let room = MAX_CHARACTERS;
    const newest = [...all].reverse().slice(0, MAX_DRAFTS);
    remember(this.#name, newest.filter(([, each]) => (room -= each.length) >= 0).reverse());
  }

  clear() {
    remember(this.#name, null);
  }

  /**
   * They are read each time, since another tab may have changed them.
   * @returns {Map<string, string>}
   */
  #all() {
    return new Map(recall(this.#name));
  }
}
