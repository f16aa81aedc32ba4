// Long content, of which only the parts near the viewport are built.

import { h } from "./dom.js";

const NEAR = "1000px";

export class Lazy {
  /** @type {Map<Element, {fill: (box: HTMLElement) => void, height: number, stays: boolean}>} */
  #parts = new Map();
  /** @type {Set<HTMLElement>} */
  #built = new Set();
  #observer;

  /** @param {HTMLElement} scroller */
  constructor(scroller) {
    const moved = (/** @type {IntersectionObserverEntry[]} */ entries) =>
      entries.forEach((entry) => this.#move(entry));
    this.#observer = new IntersectionObserver(moved, { root: scroller, rootMargin: NEAR });
  }

  /**
   * An empty box that is filled when it comes near and, unless it `stays`, emptied when it leaves.
   * @param {number} height A guess, in pixels.
   * @param {(box: HTMLElement) => void} fill It is called again at each `draw`.
   */
  part(height, fill, stays = false) {
    const box = h("div", { style: { height: `${height}px` } });
    this.#parts.set(box, { fill, height, stays });
    this.#observer.observe(box);
    return box;
  }

  /** @param {HTMLElement} box */
  build(box) {
    box.style.height = "";
    this.#built.add(box);
    this.#parts.get(box)?.fill(box);
  }

  draw() {
    for (const box of this.#built) this.#parts.get(box)?.fill(box);
  }

  clear() {
    this.#observer.disconnect();
    this.#parts.clear();
    this.#built.clear();
  }

  /** @param {IntersectionObserverEntry} entry */
  #move({ target, isIntersecting, boundingClientRect: { height } }) {
    const [box, part] = [/** @type {HTMLElement} */ (target), this.#parts.get(target)];
    if (isIntersecting) {
      this.build(box);
    } else if (this.#built.delete(box) && !part?.stays) {
      // What is folded away has no height to measure.
      box.style.height = `${height || part?.height}px`;
      box.replaceChildren();
    }
  }
}
