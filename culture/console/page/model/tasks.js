// The backlogs of this server and of those that are linked to it, and what can be done with them.

import { Disconnected, Refused } from "../irc/connection.js";
import { DATA } from "../irc/tags.js";
import { list, rowIn } from "./rows.js";

/**
 * @typedef {import("./rows.js").Line} Line
 * @import {Cause, CheckOutcome, TaskState} from "./names.js"
 * @typedef {{outcome: CheckOutcome, command: string, commit: string, exit_code: number | null,
 *   seconds: number, output: string}} Check
 * @typedef {{commit: string, changes: import("./rows.js").Changes, check: Check | null,
 *   tests_deleted: string[], tests_skipped: string[], config_changed: string[],
 *   base: string}} Evidence
 * @typedef {{server: string, number: number, title: string, repository: string, owner: string,
 *   to: string | null, after: number[], channel: string, thread: string, state: TaskState,
 *   changed_at: number, cause: Cause | "", detail: string, pending: string | null,
 *   agent: string | null, agents: string[], attempts: number, spent: import("./rows.js").Spent,
 *   evidence: Evidence | null, review: {by: string, verdict: string, comment: string} | null,
 *   request: {agent: string, number: number | null, msgid: string} | null,
 *   diff: {agent: string, msgid: string} | null, may: string[]}} Task
 * @typedef {{index: number, by: string, text: string}} Note
 * @typedef {import("./rows.js").Asker & {exchange(lines: Line[]): Promise<Line[]>}} Exchanger
 */

export const MAX_TEXT_CHARACTERS = 20_000;
// One line holds only so much, so a long text goes ahead in parts. A character can take 7 bytes.
const PART_CHARACTERS = 400;
const CLOSED_SECONDS = 7 * 86400;
const MAX_CLOSED = 2000;

/** @param {{server: string, number: number | string}} task */
export const keyOf = ({ server, number }) => `${server}:${number}`;
/** @param {Task} task */
export const isClosed = ({ state }) => state === "accepted" || state === "dropped";

/** One that is ready has a cause if it changed nothing, or could not be accepted. @param {Task} task */
export function needsPerson({ state, cause, pending }) {
  const isRefused = state === "ready" && cause !== "" && cause !== "no_change";
  return (isRefused || state === "blocked" || state === "failed") && !pending;
}

export const randomWord = () => crypto.getRandomValues(new Uint32Array(3)).join("-");

export class Tasks {
  /** Whether any backlog is for this account. It is null until that is known. @type {boolean | null} */
  isReadable = null;
  /** What has been typed for each task and not yet sent. @type {Map<string, string>} */
  drafts = new Map();
  #session;
  #work;
  #changed;
  #edition = "";
  /** @type {Map<string, Task>} */
  #rows = new Map();
  /** @type {Set<string>} */
  #busy = new Set();

  /**
   * @param {Exchanger} session
   * @param {Pick<import("./work.js").Work, "watch" | "loads" | "agents">} work
   * @param {() => void} changed
   */
  constructor(session, work, changed) {
    this.#session = session;
    this.#work = work;
    this.#changed = changed;
    work.watch("TASK", (task) => this.#keep(task));
  }

  /** The open tasks and those closed lately. Asking lists them, once for each connection. */
  get all() {
    const { loads, agents } = this.#work;
    const servers = [...new Set([...agents.values()].map(({ server }) => server))].sort();
    const edition = `${loads} ${servers}`;
    if (loads && edition !== this.#edition) {
      this.#edition = edition;
      void this.#load(servers);
    }
    return [...this.#rows.values()].sort(
      (one, other) => one.server.localeCompare(other.server) || one.number - other.number,
    );
  }

  /** @param {{server: string, number: number | string}} name */
  find(name) {
    return this.#rows.get(keyOf(name));
  }

  /** @param {Task} task */
  isBusy(task) {
    return this.#busy.has(keyOf(task));
  }

  /** @param {import("./rows.js").Filters} filters @returns {Promise<Task[]>} */
  fetch(filters, most = Infinity) {
    return list(this.#session, "TASKS", filters, most, (rows) => {
      for (const task of rows) this.#keep(task);
    });
  }

  /**
   * A second call with the same `key` adds nothing.
   * @param {string} text
   * @param {{key: string, after: number[], to?: string, server?: string, repository?: string}} fields
   * @returns {Promise<Task>}
   */
  async add(text, fields) {
    return (await this.#ask("ADD", fields, text))[0];
  }

  /** @param {Task} task @param {string} action */
  act(task, action) {
    const { server, number } = task;
    return this.#once(task, () => this.#ask("ACT", { server, action, numbers: [number] }));
  }

  /** Sends the task's draft, which is kept if that fails. @param {Task} task */
  answer(task) {
    const { server, number } = task;
    return this.#once(task, async () => {
      await this.#ask("ANSWER", { server, number }, this.drafts.get(keyOf(task)));
      this.drafts.delete(keyOf(task));
    });
  }

  /** The first is the task's own text. @param {Task} task */
  async notes({ server, number }) {
    /** @type {Map<number, Note>} */
    const whole = new Map();
    for (const part of await this.#ask("NOTES", { server, number }))
      whole.set(part.index, { ...part, text: (whole.get(part.index)?.text ?? "") + part.text });
    return [...whole.values()];
  }

  /** @param {string[]} servers */
  async #load(servers) {
    const before = new Map(this.#rows);
    const since = Math.floor(Date.now() / 1000) - CLOSED_SECONDS;
    /** Gives null if it is not for this account. @param {import("./rows.js").Filters} backlog */
    const read = async (backlog) => {
      try {
        const open = await this.fetch({ ...backlog, state: "open" });
        return open.concat(await this.fetch({ ...backlog, state: "closed", since }, MAX_CLOSED));
      } catch (error) {
        if (error instanceof Refused) return null;
        throw error;
      }
    };
    try {
      // This server's own backlog needs no name, and is there even if it has no agent.
      const own = await read({});
      const others = servers.filter((server) => server !== own?.[0]?.server);
      const linked = await Promise.all(others.map((server) => read({ server })));
      this.isReadable = [own, ...linked].some(Boolean);
    } catch (error) {
      if (error instanceof Disconnected) return;
      throw error;
    }
    // What was neither listed nor pushed may have been closed unseen. A closed task stays true.
    for (const [key, task] of before)
      if (this.#rows.get(key) === task && !isClosed(task)) this.#rows.delete(key);
    this.#changed();
  }

  /** @param {Task} task */
  #keep(task) {
    this.#rows.set(keyOf(task), task);
  }

  /** @param {Task} task @param {() => Promise<unknown>} action */
  async #once(task, action) {
    if (this.isBusy(task)) return;
    this.#busy.add(keyOf(task));
    this.#changed();
    try {
      await action();
    } finally {
      this.#busy.delete(keyOf(task));
      this.#changed();
    }
  }

  /** @param {string} operation @param {object} fields */
  async #ask(operation, fields, text = "") {
    /** @type {(verb: string, data: object) => Promise<Line[]>} */
    const send = (verb, data) =>
      this.#session.exchange([
        { command: "BACKLOG", params: [verb], tags: { [DATA]: JSON.stringify(data) } },
      ]);
    const characters = [...text];
    const earlier = characters.length > PART_CHARACTERS ? { earlier_text: randomWord() } : null;
    while (earlier && characters.length)
      await send("TEXT", { ...earlier, text: characters.splice(0, PART_CHARACTERS).join("") });
    const reply = await send(operation, { ...fields, ...(earlier ?? { text }) });
    return reply.filter(({ command }) => command === "BACKLOG").map(rowIn);
  }
}
