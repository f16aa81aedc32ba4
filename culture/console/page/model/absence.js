// Whether someone is at the page, and how long they were away from it.

import { recall, remember } from "./saved.js";

const NIGHT_MS = 5 * 3600_000;
const ATTENTION_MS = 5 * 60_000;
const SAVE_MS = 10_000;

export class Absence {
  #name;
  #lastSign = Date.now();
  #watching = false;

  /** @param {string} account */
  constructor(account) {
    this.#name = `seen ${account}`;
  }

  // A page left open overnight reads nothing.
  get isAttentive() {
    const recent = Date.now() - this.#lastSign < ATTENTION_MS;
    return this.#watching && recent && document.visibilityState === "visible";
  }

  // Calls `returned` with when they left, each time that they are back from a night away, and
  // `stirred` when they attend again. `lastRead` gives what other devices know of that.
  /** @type {(lastRead: () => number, returned: (left: number) => unknown, stirred: () => void) => void} */
  watch(lastRead, returned, stirred) {
    const notice = () => {
      if (document.visibilityState !== "visible") return;
      const [now, wasAttentive, seen] = [Date.now(), this.isAttentive, recall(this.#name) ?? 0];
      if (now - seen > SAVE_MS) {
        remember(this.#name, now);
        const left = Math.max(seen, lastRead());
        if (left && now - left > NIGHT_MS) returned(left);
      }
      this.#lastSign = now;
      this.#watching = true;
      if (!wasAttentive) stirred();
    };
    for (const sign of ["pointermove", "pointerdown", "keydown", "wheel", "visibilitychange"]) {
      addEventListener(sign, notice, { capture: true, passive: true });
    }
    notice();
  }
}
