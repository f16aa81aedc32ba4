// Undoing a request. The same command puts the changes back, so it must never be sent twice.

/** @typedef {import("./rows.js").RequestRow} RequestRow */

// The agent's reply can come before its report, and until then the row is out of date.
const REPORT_MS = 5000;

export class Undo {
  reply = "";
  #command;
  #changed;
  /** Whether the request was undone when the command was sent. @type {boolean | null} */
  #from = null;
  #isAnswered = false;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /** @param {(nick: string, text: string) => Promise<string>} command @param {() => void} changed */
  constructor(command, changed) {
    this.#command = command;
    this.#changed = changed;
  }

  /** @param {RequestRow} row */
  isBusy({ changes }) {
    return this.#from !== null && (!this.#isAnswered || this.#from === changes?.undone);
  }

  /** @param {RequestRow} row */
  async toggle(row) {
    if (this.isBusy(row)) return;
    clearTimeout(this.#timer);
    [this.#from, this.#isAnswered, this.reply] = [Boolean(row.changes?.undone), false, ""];
    this.#changed();
    this.reply = await this.#command(row.agent, `!undo ${row.number}`).catch(
      (error) => `${error.message} It may yet be done; the record will say so.`,
    );
    this.#isAnswered = true;
    this.#changed();
    this.#timer = setTimeout(() => {
      this.#from = null;
      this.#changed();
    }, REPORT_MS);
  }
}
