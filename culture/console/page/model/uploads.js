// The files that were added to a draft. Each is uploaded at once, and stays with that draft.

import { MAX_PER_MESSAGE } from "./files.js";
import { Turns } from "./turns.js";

/** @typedef {import("./filehost.js").Stored} Stored */
/** @typedef {(signal: AbortSignal, progressed: (bytes: number) => void) => Promise<Stored>} Send */

// A browser opens six connections to a host, and pictures and Markdown need some.
const AT_ONCE = 2;

export class Upload {
  percent = 0;
  /** @type {Stored | null} */
  stored = null;
  /** @type {string | null} */
  error = null;
  /** Resolves when it is stored, has failed or is cancelled. */
  ended = Promise.resolve();
  #send;
  #changed;
  #cancelling = new AbortController();

  /**
   * @param {{name: string, size: number}} file
   * @param {Send} send
   * @param {() => void} changed
   */
  constructor({ name, size }, send, changed) {
    this.name = name;
    this.size = size;
    this.#send = send;
    this.#changed = changed;
    this.ended = this.#run();
  }

  get isRunning() {
    return !this.stored && !this.error;
  }

  retry() {
    if (this.error) this.ended = this.#run();
  }

  cancel() {
    this.#cancelling.abort();
  }

  async #run() {
    [this.error, this.percent] = [null, 0];
    this.#changed();
    const { signal } = this.#cancelling;
    try {
      this.stored = await this.#send(signal, (bytes) => {
        this.percent = Math.floor((100 * bytes) / (this.size || 1));
        this.#changed();
      });
    } catch (error) {
      this.error = signal.aborted ? "It was cancelled." : /** @type {Error} */ (error).message;
    }
    this.#changed();
  }
}

/**
 * Throws unless all are stored.
 * @param {readonly Upload[]} uploads
 */
export const linksOf = (uploads) =>
  uploads.map(({ name, stored, error }) => {
    if (!stored) throw new Error(`${name} is not uploaded. ${error ?? ""}`.trim());
    return stored.link;
  });

export class Uploads {
  #host;
  #changed;
  #turns = new Turns(AT_ONCE);
  /** @type {Map<string, Upload[]>} */
  #byPlace = new Map();

  /**
   * @param {Pick<import("./filehost.js").FileHost, "upload">} host
   * @param {() => void} changed
   */
  constructor(host, changed) {
    this.#host = host;
    this.#changed = changed;
  }

  get isEmpty() {
    return !this.#byPlace.size;
  }

  /** @type {(place: string) => readonly Upload[]} */
  at(place) {
    return this.#byPlace.get(place) ?? [];
  }

  /**
   * If there would be too many it throws, and adds none.
   * @param {string} place
   * @param {File[]} files
   */
  add(place, files) {
    if (this.at(place).length + files.length > MAX_PER_MESSAGE)
      throw new Error(`One message takes up to ${MAX_PER_MESSAGE} files. Add fewer.`);
    const added = files.map((file) => {
      /** @type {Send} */
      const send = (signal, progressed) =>
        this.#turns.take(() => this.#host.upload(file, signal, progressed));
      return new Upload(file, send, this.#changed);
    });
    this.#set(place, [...this.at(place), ...added]);
  }

  /** @type {(place: string, upload: Upload) => void} */
  remove(place, upload) {
    upload.cancel();
    this.#set(
      place,
      this.at(place).filter((each) => each !== upload),
    );
  }

  /** They leave the draft, and go on. @param {string} place */
  take(place) {
    const taken = this.at(place);
    this.#set(place, []);
    return taken;
  }

  /** @type {(place: string, uploads: Upload[]) => void} */
  #set(place, uploads) {
    if (uploads.length) this.#byPlace.set(place, uploads);
    else this.#byPlace.delete(place);
    this.#changed();
  }
}
