// Stays connected for as long as the login holds.

import { Disconnected, Refused } from "./connection.js";
import { logIn } from "./login.js";

/** @typedef {import("./message.js").Message} Message */
/** @typedef {import("./message.js").Outgoing} Outgoing */

const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 15_000;
const STABLE_MS = 10_000;
const WRONG_LOGIN = "904";

export class Session {
  /** @type {import("./connection.js").Connection | null} */
  connection = null;
  /** @type {(value?: unknown) => void} */
  #retryNow = () => {};

  /** @param {import("./login.js").Login} login */
  constructor(login) {
    this.login = login;
    this.nick = login.account;
    addEventListener("online", () => this.#retryNow());
    document.addEventListener("visibilitychange", () => this.#retryNow());
  }

  /**
   * Returns when the server no longer accepts the login.
   * @param {{connected(): unknown, disconnected(): void, heard(message: Message): void}} observer
   */
  async run(observer) {
    for (let delay = FIRST_RETRY_MS; ; delay = Math.min(2 * delay, LONGEST_RETRY_MS)) {
      try {
        const connection = await logIn(this.login, (connection, nick) => {
          Object.assign(this, { connection, nick });
          observer.connected();
          return (message) => observer.heard(message);
        });
        const began = performance.now();
        await connection.closed;
        if (performance.now() - began > STABLE_MS) delay = FIRST_RETRY_MS;
      } catch (error) {
        if (error instanceof Refused && error.code === WRONG_LOGIN) return;
      }
      this.connection = null;
      observer.disconnected();
      await new Promise((resolve) => setTimeout((this.#retryNow = resolve), delay));
    }
  }

  /** @type {(command: string, ...params: string[]) => Promise<Message[]>} */
  ask(command, ...params) {
    return this.exchange([{ command, params }]);
  }

  /** @param {Outgoing[]} lines */
  async exchange(lines) {
    if (!this.connection) throw new Disconnected("You are not connected.");
    return this.connection.exchange(lines);
  }
}

/**
 * For work that is done again at the next connection.
 * @param {unknown} error
 */
export function unlessDisconnected(error) {
  if (!(error instanceof Disconnected)) throw error;
}
