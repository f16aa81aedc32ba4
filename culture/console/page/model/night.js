// What each agent has open, and what it has ended since some time: the newest rows, and totals.

import { isOpen, rowIn, words } from "./rows.js";

/**
 * @typedef {import("./rows.js").RequestRow} RequestRow
 * @typedef {{title: string, count: number, rows: RequestRow[], more: (() => void) | null}} Group
 */

const FIRST_ROWS = 5;
const MORE_ROWS = 50;
const MOST_ROWS = 1000;
// However fast an agent works, its totals are read no more often than this.
const REST_MS = 500;
/** @type {[string, string[]][]} */
const GROUPS = [
  ["Waiting", ["waiting"]],
  ["Not done", ["failed", "cancelled", "interrupted", "refused"]],
  ["Still to do", ["queued", "working"]],
  ["Done", ["done"]],
];

export class Night {
  #session;
  #work;
  #changed;
  #since;
  /** By nick. @type {Map<string, import("./rows.js").CountRow | Error | undefined>} */
  #counts = new Map();
  /** By nick, for those that have not changed since: the load at which they were read. */
  #current = new Map();
  #reading = new Set();
  /** By nick and title. @type {Map<string, number>} */
  #limits = new Map();

  /**
   * @param {import("./rows.js").Asker} session @param {import("./work.js").Work} work
   * @param {number} sinceMs @param {() => void} changed
   */
  constructor(session, work, sinceMs, changed) {
    this.#session = session;
    this.#work = work;
    this.#changed = changed;
    this.#since = Math.floor(sinceMs / 1000);
    this.close = work.watch("AGENT", ({ agent }) => this.#current.delete(agent));
  }

  /**
   * Null until it has been read. Asking for it is what keeps it current.
   * @param {string} agent
   * @returns {{groups: Group[], spent?: import("./rows.js").Spent} | Error | null}
   */
  of(agent) {
    if (this.#current.get(agent) !== this.#work.loads && !this.#reading.has(agent))
      void this.#read(agent);
    if (!this.#counts.has(agent)) return null;
    const counts = this.#counts.get(agent);
    if (counts instanceof Error) return counts;
    const all = [...this.#work.requests.values()]
      .filter((row) => row.agent === agent && row.kind !== "task") // A task has an entry of its own.
      .filter((row) => row.kind !== "poll" || row.state === "waiting")
      .filter((row) => isOpen(row.state) || row.changed_at >= this.#since)
      .sort((one, other) => other.serial - one.serial);
    const groups = GROUPS.map(([title, states]) => {
      const limit = this.#limit(agent, title);
      const rows = all.filter(({ state }) => states.includes(state)).slice(0, limit);
      const counted = states.reduce((sum, state) => sum + (counts?.states[state] ?? 0), 0);
      const more = () => {
        this.#limits.set(`${agent} ${title}`, Math.min(limit + MORE_ROWS, MOST_ROWS));
        this.#current.delete(agent);
        this.#changed();
      };
      return {
        title,
        count: Math.max(counted, rows.length),
        rows,
        more: limit < MOST_ROWS ? more : null,
      };
    });
    return { groups: groups.filter(({ rows }) => rows.length), spent: counts?.spent };
  }

  /** @param {string} agent @param {string} title */
  #limit(agent, title) {
    return this.#limits.get(`${agent} ${title}`) ?? FIRST_ROWS;
  }

  /** @param {string} agent */
  async #read(agent) {
    const since = this.#since;
    this.#reading.add(agent);
    this.#current.set(agent, this.#work.loads);
    try {
      const [reply] = await Promise.all([
        this.#session.ask("REQUESTCOUNTS", ...words({ agent, since, jobs: "no" })),
        ...GROUPS.map(([title, states]) =>
          this.#work.fetch(
            { agent, jobs: "no", state: states.join(","), ...(!isOpen(states[0]) && { since }) },
            this.#limit(agent, title),
          ),
        ),
      ]);
      this.#counts.set(agent, reply.slice(0, -1).map(rowIn)[0]);
    } catch (error) {
      this.#counts.set(agent, /** @type {Error} */ (error));
    }
    this.#changed();
    await new Promise((resolve) => setTimeout(resolve, REST_MS));
    this.#reading.delete(agent);
    if (!this.#current.has(agent)) this.#changed();
  }
}
