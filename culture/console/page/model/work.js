// The server's tables of requests, approvals and agents, kept current by what it pushes.

import { isOpen, list, rowIn } from "./rows.js";

export { isOpen, list };

/**
 * @typedef {import("./rows.js").RequestRow} RequestRow
 * @typedef {import("./rows.js").ApprovalRow} ApprovalRow
 * @typedef {import("./rows.js").AgentRow} AgentRow
 */

// Beyond these, the oldest that have ended are forgotten, and fetched again if they are shown.
const MAX_REQUESTS = 5000;
const MAX_APPROVALS = 2000;
const MAX_LOOKED_UP = 20_000;
const PAST_APPROVALS = 100;
// The msgids of one lookup must fit in a line.
const BATCH_CHARACTERS = 400;

/** A request whose message is hidden has no msgid. @param {RequestRow} row */
export const keyOf = ({ agent, msgid, number }) => `${agent} ${msgid ?? number}`;

export class Work {
  /** By `keyOf`. @type {Map<string, RequestRow>} */
  requests = new Map();
  /** By agent and id. @type {Map<string, ApprovalRow>} */
  approvals = new Map();
  /** By nick. @type {Map<string, AgentRow>} */
  agents = new Map();
  /** The requests that wait for an answer, by the question's msgid. @type {Map<string, RequestRow>} */
  asking = new Map();
  // How many times the tables have been read, which is once for each connection.
  loads = 0;
  #session;
  #changed;
  /** @type {Map<string, Set<(row: any) => void>>} */
  #listeners = new Map();
  /** By msgid, then by agent. @type {Map<string, Map<string, RequestRow>>} */
  #byMessage = new Map();
  /** @type {Set<string>} */
  #lookedUp = new Set();
  /** @type {string[]} */
  #wanted = [];
  #isFetching = false;

  /** @param {import("./rows.js").Asker} session @param {() => void} changed */
  constructor(session, changed) {
    this.#session = session;
    this.#changed = changed;
  }

  // Call at each connection. It subscribes first, so that no change is missed.
  async load() {
    const session = this.#session;
    // What is neither listed nor pushed from now on may have changed unseen.
    const [requests, approvals, agents] = [this.requests, this.approvals, this.agents].map(
      (table) => new Map(/** @type {Map<string, object>} */ (table)),
    );
    await session.ask("SUBSCRIBE", "WORK");
    /** @param {ApprovalRow[]} rows */
    const keepApprovals = (rows) => rows.forEach((row) => this.#keepApproval(row));
    await Promise.all([
      list(session, "AGENTS", {}, Infinity, (rows) => {
        for (const row of rows) this.agents.set(row.agent, row);
      }),
      list(session, "APPROVALS", {}, Infinity, keepApprovals),
      list(session, "APPROVALS", { state: "all" }, PAST_APPROVALS, keepApprovals),
      this.fetch({ state: "working,waiting" }),
    ]);
    for (const [key, row] of this.requests) if (requests.get(key) === row) this.#forget(row);
    for (const [key, row] of this.agents) if (agents.get(key) === row) this.agents.delete(key);
    for (const [key, row] of this.approvals)
      if (approvals.get(key) === row) this.approvals.delete(key);
    this.#lookedUp.clear();
    this.loads += 1;
    this.#changed();
  }

  /**
   * Lists requests, and keeps them current from then on.
   * @param {import("./rows.js").Filters} filters @returns {Promise<RequestRow[]>}
   */
  fetch(filters, most = Infinity) {
    return list(this.#session, "REQUESTS", filters, most, (rows) => {
      for (const row of rows) this.#keepRequest(row);
      if (rows.length) this.#changed();
    });
  }

  /**
   * Hands `listener` each pushed row of that command. Returns a function that ends this.
   * @param {string} command @param {(row: any) => void} listener
   */
  watch(command, listener) {
    const listeners = this.#listeners.get(command) ?? new Set();
    this.#listeners.set(command, listeners.add(listener));
    return () => void listeners.delete(listener);
  }

  /** @param {import("./rows.js").Line} line */
  hear(line) {
    if (!/^(REQUEST|APPROVAL|AGENT|TASK|STEP)$/.test(line.command)) return;
    const row = rowIn(line);
    if (line.command === "REQUEST") this.#keepRequest(row);
    if (line.command === "APPROVAL") this.#keepApproval(row);
    if (line.command === "AGENT") this.agents.set(row.agent, row);
    for (const listener of this.#listeners.get(line.command) ?? []) listener(row);
    this.#changed();
  }

  /** A row for each agent that took the message up, as far as is known yet. @param {string} msgid */
  requestsOf(msgid) {
    if (this.loads && this.agents.size && !this.#lookedUp.has(msgid)) {
      if (this.#lookedUp.size >= MAX_LOOKED_UP) this.#lookedUp.clear();
      this.#lookedUp.add(msgid);
      this.#wanted.push(msgid);
      if (!this.#isFetching) void this.#fetchWanted();
    }
    return [...(this.#byMessage.get(msgid)?.values() ?? [])];
  }

  /** @param {string} agent @param {string} id */
  approval(agent, id) {
    return this.approvals.get(`${agent} ${id}`);
  }

  /** What a dead agent last reported is no longer true. @param {RequestRow} row */
  isCutOff({ agent, state }) {
    return isOpen(state) && state !== "queued" && this.agents.get(agent)?.online === false;
  }

  async #fetchWanted() {
    this.#isFetching = true;
    await null; // The rest of this drawing asks too.
    try {
      while (this.#wanted.length) {
        const size = Math.floor(BATCH_CHARACTERS / (this.#wanted.at(-1) + ",").length) || 1;
        await this.fetch({ msgid: this.#wanted.splice(-size).join(",") });
      }
    } catch {
      this.#wanted = []; // They are asked for again at the next connection.
    }
    this.#isFetching = false;
  }

  /** @param {RequestRow} row */
  #keepRequest(row) {
    this.asking.delete(this.requests.get(keyOf(row))?.question?.msgid ?? "");
    this.requests.delete(keyOf(row));
    this.requests.set(keyOf(row), row);
    if (row.question) this.asking.set(row.question.msgid, row);
    if (row.msgid) {
      const rows = this.#byMessage.get(row.msgid) ?? new Map();
      this.#byMessage.set(row.msgid, rows.set(row.agent, row));
    }
    if (this.requests.size <= MAX_REQUESTS) return;
    for (const old of this.requests.values()) {
      if (old.state !== "working" && old.state !== "waiting") return this.#forget(old);
    }
  }

  /** @param {RequestRow} row */
  #forget(row) {
    this.requests.delete(keyOf(row));
    this.asking.delete(row.question?.msgid ?? "");
    if (!row.msgid) return;
    this.#lookedUp.delete(row.msgid);
    const rows = this.#byMessage.get(row.msgid);
    if (rows?.delete(row.agent) && !rows.size) this.#byMessage.delete(row.msgid);
  }

  /** @param {ApprovalRow} row */
  #keepApproval(row) {
    this.approvals.set(`${row.agent} ${row.id}`, row);
    if (this.approvals.size <= MAX_APPROVALS) return;
    const [oldest] = [...this.approvals].find(([, { verdict }]) => verdict !== "open") ?? [];
    if (oldest) this.approvals.delete(oldest);
  }
}
