// The pictures that were shown last, each under a blob's address.

import { IMAGE_TYPES } from "./files.js";
import { Turns } from "./turns.js";

/** @typedef {import("./files.js").FileInfo} FileInfo */

export const MAX_PICTURE_BYTES = 10 * 2 ** 20;
export const MAX_KEPT_BYTES = 64 * 2 ** 20;
const MAX_KEPT = 200;
const AT_ONCE = 3;
const PATIENCE_MS = 120_000;

/** Whether it is fetched and shown unasked. @param {FileInfo} file */
export const isPicture = ({ type, size }) =>
  IMAGE_TYPES.includes(type) && size <= MAX_PICTURE_BYTES;

export class Pictures {
  #host;
  #turns = new Turns(AT_ONCE);
  /** The one that was used last is last. @type {Map<string, {address: string, size: number}>} */
  #kept = new Map();
  /** @type {Map<string, Promise<string>>} */
  #coming = new Map();

  /** @param {Pick<import("./filehost.js").FileHost, "download">} host */
  constructor(host) {
    this.#host = host;
  }

  /** Its address, if it is here. @param {FileInfo} file */
  find({ id }) {
    const kept = this.#kept.get(id);
    if (kept && this.#kept.delete(id)) this.#kept.set(id, kept);
    return kept?.address;
  }

  /**
   * Gives nothing if it is no longer wanted when its turn comes, as after fast scrolling.
   * @param {FileInfo} file
   * @param {() => boolean} isWanted
   */
  async load(file, isWanted) {
    const known = () => this.find(file) ?? this.#coming.get(file.id);
    return (
      known() ?? this.#turns.take(async () => known() ?? (isWanted() ? this.#fetch(file) : null))
    );
  }

  /** @param {FileInfo} file */
  #fetch(file) {
    const coming = this.#host
      .download(file, AbortSignal.timeout(PATIENCE_MS))
      .then((bytes) => this.#keep(file, bytes))
      .finally(() => this.#coming.delete(file.id));
    this.#coming.set(file.id, coming);
    return coming;
  }

  /** @type {(file: FileInfo, bytes: Blob) => string} */
  #keep(file, bytes) {
    if (!isPicture({ ...file, size: bytes.size })) throw new Error("It is not a small picture.");
    const address = URL.createObjectURL(new Blob([bytes], { type: file.type }));
    this.#kept.set(file.id, { address, size: bytes.size });
    let total = [...this.#kept.values()].reduce((sum, { size }) => sum + size, 0);
    for (const [id, oldest] of this.#kept) {
      if (total <= MAX_KEPT_BYTES && this.#kept.size <= MAX_KEPT) break;
      URL.revokeObjectURL(oldest.address);
      this.#kept.delete(id);
      total -= oldest.size;
    }
    return address;
  }
}
