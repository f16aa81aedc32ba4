// The server's tables of work: the roster of agents, and their requests.

import { DATA } from "../irc/tags.js";

const PAGE = 500;
const PER_GROUP = 10;
const GROUPS = [
  ["Waiting", ["waiting"]],
  ["Not done", ["failed", "cancelled", "interrupted", "refused"]],
  ["Still to do", ["queued", "working"]],
  ["Done", ["done"]],
];

export const roster = (session) => list(session, "AGENTS", {});

// What one agent has open, and what it ended since then: the newest of each group, and the totals.
export async function digestOf(session, agent, sinceMs) {
  const since = Math.floor(sinceMs / 1000);
  const [counts] = rowsIn(await session.ask("REQUESTCOUNTS", ...words({ agent, since })));
  const group = async ([title, states]) => {
    const count = states.reduce((sum, state) => sum + (counts?.states[state] ?? 0), 0);
    const isOpen = states.includes("waiting") || states.includes("queued");
    const filters = { agent, state: states.join(","), ...(isOpen ? {} : { since }) };
    return { title, count, rows: await list(session, "REQUESTS", filters, PER_GROUP) };
  };
  const groups = await Promise.all(GROUPS.map(group));
  return { groups: groups.filter(({ rows }) => rows.length), spent: counts?.spent };
}

async function list(session, verb, filters, most = Infinity) {
  const rows = [];
  let next = {};
  while (next.cursor !== "*" && rows.length < most) {
    const limit = Math.min(PAGE, most);
    const reply = await session.ask(verb, ...words({ ...filters, limit, ...next }));
    rows.push(...rowsIn(reply));
    next = { cursor: reply.at(-1).params[0] };
  }
  return rows.slice(0, most);
}

const words = (filters) => Object.entries(filters).map(([key, value]) => `${key}=${value}`);
const rowsIn = (reply) => reply.slice(0, -1).map(({ tags }) => JSON.parse(tags[DATA]));
