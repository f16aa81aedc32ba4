// The rows of the server's tables of work, and reading them by pages. docs/work.md explains them.

import { DATA } from "../irc/tags.js";

/**
 * @import {Activity, Reason, RequestKind, RequestState, Verdict} from "./names.js"
 * @typedef {{command: string, params: string[], tags: Record<string, string>}} Line
 * @typedef {{ask(command: string, ...params: string[]): Promise<Line[]>}} Asker
 * @typedef {Record<string, string | number>} Filters
 * @typedef {{turns: number, input_tokens: number, output_tokens: number, cost: number}} Spent
 * @typedef {{files: number, added: number, removed: number, commits: number, undone: boolean}} Changes
 * @typedef {{label: string, description: string}} Choice
 * @typedef {{text: string, choices: Choice[], several: boolean}} Choices
 * @typedef {{msgid: string, target: string, thread: string, choices: Choices | null}} QuestionRow
 * @typedef {{agent: string, server: string, number: number, msgid: string | null, kind: RequestKind,
 *   target: string | null, asker: string, state: RequestState, attempt: number, serial: number,
 *   reason: Reason | "", detail: string | null, asked_at: number, began_at: number | null,
 *   changed_at: number, seconds: number, spent: Spent, denied: number, changes: Changes | null,
 *   readable: boolean, text: string | null, answer: string | null, answer_text: string | null,
 *   question: QuestionRow | null, question_text: string | null, may: string[]}} RequestRow
 * @typedef {{agent: string, id: string, request: string, number: number | null,
 *   asker: string | null, kind: RequestKind | null, target: string | null, action: string,
 *   characters: number, verdict: Verdict, by: string, asked_at: number, expires_at: number,
 *   may: string[]}} ApprovalRow
 * @typedef {{activity: Activity, summary: string, reason: Reason | "", problem: string, cure: string,
 *   until: number | null, broken_since: number | null, request: number | null, queued: number}} Status
 * @typedef {{agent: string, server: string, online: boolean, last_seen: number | null,
 *   status: Status | null, open: number, unread: number, days: {day: string, spent: Spent}[],
 *   hours: [number, number][], may: string[]}} AgentRow
 * @typedef {{agent: string, states: Record<string, number>, spent: Spent}} CountRow
 */

const PAGE = 500;

/** @param {string} state */
export const isOpen = (state) => ["queued", "working", "waiting"].includes(state);

/** @param {Line} line @returns {any} */
export const rowIn = ({ tags }) => JSON.parse(tags[DATA]);

/** @param {Filters} filters */
export const words = (filters) => Object.entries(filters).map(([key, value]) => `${key}=${value}`);

/**
 * Every row of a listing verb, or the first `most`. `take` gets each page as it comes, which is
 * before any change that was pushed after it.
 * @param {Asker} session @param {string} verb @param {Filters} filters
 * @param {(rows: any[]) => void} take @returns {Promise<any[]>}
 */
export async function list(session, verb, filters = {}, most = Infinity, take = () => {}) {
  const rows = [];
  /** @type {Filters} */
  let next = {};
  while (next.cursor !== "*" && rows.length < most) {
    const limit = Math.min(PAGE, most - rows.length);
    const reply = await session.ask(verb, ...words({ ...filters, limit, ...next }));
    const page = reply.slice(0, -1).map(rowIn);
    take(page);
    rows.push(...page);
    next = { cursor: reply.at(-1)?.params[0] ?? "*" };
  }
  return rows;
}

/**
 * The conversation that holds a request's message; null if it is hidden.
 * @param {{agent: string, target: string | null}} row
 */
export const placeOf = ({ agent, target }) => target && (target.startsWith("#") ? target : agent);
