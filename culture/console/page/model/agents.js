// The agents of every linked server, from the server's roster, and commands to them.

import { linesFor } from "../irc/multiline.js";
import { ASIDE, LISTING, REFUSED } from "../irc/tags.js";
import { entriesOf } from "./entry.js";

/**
 * @typedef {ReturnType<typeof agentOf>} Agent
 * @typedef {{nick: string, replyTo?: string, text: string, spoken: boolean,
 *   tags: Record<string, string>}} Reply
 * @typedef {{number: number, action: string, by: string}} Standing
 */

const REPLY_MS = 15_000;
// A second click can come after a quick reply to the first.
const REPEAT_MS = 700;
const HOURS = 24;
/** @type {Record<string, string>} */
const STATES = { sleeping: "asleep", resting: "idle" };

export class Agents {
  #session;
  #chats;
  #work;
  /** @type {Set<{nick: string, id?: string, resolve(reply: Reply): void}>} */
  #awaited = new Set();
  /** @type {Set<string>} */
  #underWay = new Set();

  /**
   * @param {{exchange(lines: any[]): Promise<any[]>}} session
   * @param {{hear(message: any): void}} chats
   * @param {import("./work.js").Work} work
   */
  constructor(session, chats, work) {
    this.#session = session;
    this.#chats = chats;
    this.#work = work;
  }

  get all() {
    const agents = [...this.#work.agents.values()].map(agentOf);
    return agents.sort((one, other) => one.nick.localeCompare(other.nick));
  }

  /** @param {string} nick */
  find(nick) {
    const row = this.#work.agents.get(nick);
    return row && agentOf(row);
  }

  /**
   * Like `command`, but gives null at once while the same command is under way.
   * @param {string} nick @param {string} text
   */
  async commandOnce(nick, text) {
    const key = `${nick} ${text}`;
    if (this.#underWay.has(key)) return null;
    this.#underWay.add(key);
    const pause = new Promise((resolve) => setTimeout(resolve, REPEAT_MS));
    try {
      return await this.command(nick, text);
    } finally {
      void pause.then(() => this.#underWay.delete(key));
    }
  }

  /**
   * Resolves with the daemon's reply.
   * @param {string} nick @param {string} text @returns {Promise<Reply>}
   */
  async command(nick, text) {
    const { promise, resolve, reject } = Promise.withResolvers();
    const awaited = { nick, resolve, id: /** @type {string | undefined} */ (undefined) };
    const deadline = setTimeout(() => reject(new Error(`${nick} did not answer.`)), REPLY_MS);
    this.#awaited.add(awaited);
    const sending = this.#session.exchange(linesFor(nick, text, { [ASIDE]: "" })).then((echo) => {
      awaited.id = entriesOf(echo)[0].id;
      echo.forEach((message) => this.#chats.hear(message));
    });
    try {
      return (await Promise.all([sending, promise]))[1];
    } finally {
      clearTimeout(deadline);
      this.#awaited.delete(awaited);
    }
  }

  /**
   * A page of what the agent may always do, from after that number.
   * @param {string} nick @returns {Promise<{standing: Standing[], more: boolean}>}
   */
  async standing(nick, after = 0) {
    const { tags, text } = await this.command(nick, `!always list ${after}`);
    if (REFUSED in tags || !(LISTING in tags)) throw new Error(text);
    return JSON.parse(tags[LISTING]);
  }

  /** @param {Reply} entry */
  hear(entry) {
    const { nick, replyTo, spoken } = entry;
    for (const awaited of this.#awaited) {
      if (spoken && replyTo && nick === awaited.nick && replyTo === awaited.id)
        awaited.resolve(entry);
    }
  }
}

/**
 * A status stays when its agent goes, so it counts only while the agent is online.
 * @param {import("./rows.js").AgentRow} row
 */
export function agentOf(row) {
  const status = row.online ? row.status : null;
  const activity = status?.activity ?? (row.online ? "online" : "offline");
  const today = row.days.find(({ day }) => day === localDate())?.spent;
  const hours = Array(HOURS).fill(0);
  for (const [start, tokens] of row.hours) {
    const hoursAgo = Math.max(0, Math.floor((Date.now() / 1000 - start) / 3600));
    if (hoursAgo < HOURS) hours[HOURS - 1 - hoursAgo] += tokens;
  }
  return {
    nick: row.agent,
    server: row.server,
    state: STATES[activity] ?? activity,
    online: row.online,
    status,
    open: row.open,
    unread: row.unread,
    lastSeen: row.online ? null : 1000 * (row.last_seen ?? 0),
    tokens: today ? today.input_tokens + today.output_tokens : 0,
    cost: today?.cost ?? 0,
    /** Tokens in each of the last 24 hours, oldest first. @type {number[]} */
    hours,
    mayCommand: row.may.includes("command"),
  };
}

// Such as 2027-01-15, which is how Swedish writes it.
const localDate = () => new Date().toLocaleDateString("sv");
