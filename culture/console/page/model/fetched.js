// One value from the server, which is fetched again whenever what it depends on has changed.

import { Disconnected } from "../irc/connection.js";

/** @template T */
export class Fetched {
  /** It is undefined until it has come. @type {T | undefined} */
  value;
  problem = "";
  #changed;
  #subject = "";
  #edition = "";
  #fetches = 0;

  /** @param {() => void} changed */
  constructor(changed) {
    this.#changed = changed;
  }

  /**
   * The value stays while a new `edition` of it is fetched, and goes at once for a new `subject`.
   * @param {unknown} subject @param {unknown} edition @param {() => Promise<T>} fetch
   */
  of(subject, edition, fetch) {
    const [named, dated] = [JSON.stringify(subject), JSON.stringify([subject, edition])];
    if (named !== this.#subject) [this.value, this.problem] = [undefined, ""];
    if (dated !== this.#edition) void this.#fetch(fetch);
    [this.#subject, this.#edition] = [named, dated];
    return this.value;
  }

  /** @param {() => Promise<T>} fetch */
  async #fetch(fetch) {
    const turn = ++this.#fetches;
    try {
      const value = await fetch();
      if (turn === this.#fetches) [this.value, this.problem] = [value, ""];
    } catch (error) {
      if (turn === this.#fetches && !(error instanceof Disconnected))
        [this.value, this.problem] = [undefined, /** @type {Error} */ (error).message];
    }
    this.#changed();
  }
}
