// The steps of the requests that are on show, kept current by what the server pushes.

import { Disconnected } from "../irc/connection.js";
import { list, words } from "./rows.js";

/**
 * @typedef {import("./rows.js").RequestRow} RequestRow
 * @import {Progress, StepKind, StepState} from "./names.js"
 * @typedef {{agent: string, request: string, attempt: number, index: number, kind: StepKind,
 *   state: StepState, tool: string, text: string, output: string, characters: number, by: string,
 *   began_at: number, seconds: number, plan: {text: string, progress: Progress}[],
 *   spent: import("./rows.js").Spent | null, changes: import("./rows.js").Changes | null}} Step
 */

// The server allows 16 subscriptions. One is kept for the record that is open.
const MAX_GLANCES = 15;
const GLANCE_STEPS = 20;
const PAGE_STEPS = 200;

export class Record {
  isLoaded = false;
  problem = "";
  /** The `loads` of the tables when it was subscribed to. */
  loads = 0;
  /** By index, which goes on through later attempts. @type {Map<number, Step>} */
  #steps = new Map();

  /** @param {string} agent @param {string} msgid @param {boolean} isGlance */
  constructor(agent, msgid, isGlance) {
    this.request = { agent, msgid };
    this.isGlance = isGlance;
    /** How many of the newest steps are listed. */
    this.depth = isGlance ? GLANCE_STEPS : PAGE_STEPS;
  }

  get steps() {
    return [...this.#steps.values()].sort((one, other) => one.index - other.index);
  }

  /** The newest step that is running, if any is. */
  get running() {
    return this.steps.findLast(({ state }) => state === "running");
  }

  /** @param {Step} step */
  keep(step) {
    this.#steps.set(step.index, step);
    if (!this.isGlance || this.#steps.size <= GLANCE_STEPS) return;
    const { steps } = this;
    this.#steps.delete((steps.find(({ state }) => state !== "running") ?? steps[0]).index);
  }

  clear() {
    this.#steps.clear();
  }
}

export class Records {
  #session;
  #work;
  #changed;
  /** By agent and msgid. @type {Map<string, Record>} */
  #records = new Map();

  /**
   * @param {import("./rows.js").Asker} session
   * @param {Pick<import("./work.js").Work, "watch" | "loads" | "requests">} work
   * @param {() => void} changed
   */
  constructor(session, work, changed) {
    this.#session = session;
    this.#work = work;
    this.#changed = changed;
    work.watch("STEP", (step) => this.#records.get(`${step.agent} ${step.request}`)?.keep(step));
  }

  /** The one record that is open. It takes the place of the last. @param {RequestRow} row */
  open({ agent, msgid }) {
    const key = `${agent} ${msgid}`;
    let record = this.#records.get(key);
    if (!record || record.isGlance) {
      this.#release((each) => !each.isGlance);
      this.#records.set(key, (record = new Record(agent, msgid ?? "", false)));
    }
    return this.#followed(record);
  }

  /**
   * The last few steps of a working request. Past the limit, and for any other, there is nothing.
   * @param {RequestRow} row
   */
  glance({ agent, msgid, state, may }) {
    if (state !== "working" || !msgid || !may.includes("show")) return null;
    const key = `${agent} ${msgid}`;
    let record = this.#records.get(key);
    if (!record) {
      const { requests } = this.#work;
      this.#release((each, its) => each.isGlance && requests.get(its)?.state !== "working");
      if (this.#records.size >= MAX_GLANCES) return null;
      this.#records.set(key, (record = new Record(agent, msgid, true)));
    }
    return this.#followed(record);
  }

  /** Lists the steps before those that it has. @param {Record} record */
  async earlier(record) {
    const first = record.steps[0].index;
    const after = Math.max(0, first - 1 - PAGE_STEPS);
    record.depth += first - 1 - after;
    await this.#list(record, { after }, first - 1 - after);
    this.#changed();
  }

  /** @param {Record} record */
  #followed(record) {
    if (record.loads !== this.#work.loads) void this.#subscribe(record);
    return record;
  }

  /** @param {Record} record */
  async #subscribe(record) {
    record.loads = this.#work.loads;
    try {
      await this.#session.ask("SUBSCRIBE", "STEPS", ...words(record.request));
      // More may have been missed than is listed, and a gap would not show.
      record.clear();
      await this.#list(record, { last: record.depth }, Infinity);
      [record.isLoaded, record.problem] = [true, ""];
    } catch (error) {
      if (!(error instanceof Disconnected)) record.problem = /** @type {Error} */ (error).message;
    }
    this.#changed();
  }

  /** @param {Record} record @param {import("./rows.js").Filters} filters @param {number} most */
  #list(record, filters, most) {
    const keep = (/** @type {Step[]} */ steps) => steps.forEach((step) => record.keep(step));
    return list(this.#session, "STEPS", { ...record.request, ...filters }, most, keep);
  }

  /** @param {(record: Record, key: string) => boolean} isDone */
  #release(isDone) {
    for (const [key, record] of this.#records) {
      if (!isDone(record, key)) continue;
      this.#records.delete(key);
      // If this fails, the connection or the request is gone, and the subscription with it.
      this.#session.ask("UNSUBSCRIBE", "STEPS", ...words(record.request)).catch(() => {});
    }
  }
}
