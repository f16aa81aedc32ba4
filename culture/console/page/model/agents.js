// The agents of every linked server, as their daemons report them, and commands to them.

import { linesFor } from "../irc/multiline.js";
import { ASIDE } from "../irc/tags.js";
import { entriesOf } from "./entry.js";

const REPLY_MS = 15_000;
const BUSY = {
  thinking: "thinking",
  working: "working",
  listening: "waiting",
  draining: "stopping",
};

export class Agents {
  #session;
  #chats;
  #reports = new Map();
  #awaited = new Set();

  constructor(session, chats) {
    this.#session = session;
    this.#chats = chats;
  }

  // One that was seen here or has spoken, and reports nothing now, is listed as offline.
  get all() {
    return [...this.#reports.values()].sort((one, other) => one.nick.localeCompare(other.nick));
  }

  find(nick) {
    return this.#reports.get(nick);
  }

  async refresh() {
    const listed = (await this.#session.ask("PRESENCE", "LIST")).slice(0, -1);
    const spoken = [...this.#chats.all.values()].flatMap(({ outline }) => outline.messages);
    const known = [...this.#reports.keys(), ...spoken.filter((e) => e.agent).map((e) => e.nick)];
    const reports = [
      ...[...new Set(known)].map((nick) => ({ nick, state: "offline" })),
      ...listed.map(({ params }) => JSON.parse(params[0])).filter(({ agent }) => agent),
    ];
    this.#reports = new Map(reports.map((report) => [report.nick, agentOf(report)]));
  }

  // Resolves with the daemon's reply.
  async command(nick, text) {
    const awaited = { nick, ...Promise.withResolvers() };
    const deadline = setTimeout(
      () => awaited.reject(new Error(`${nick} did not answer.`)),
      REPLY_MS,
    );
    this.#awaited.add(awaited);
    const sending = this.#session.exchange(linesFor(nick, text, { [ASIDE]: "" })).then((echo) => {
      awaited.id = entriesOf(echo)[0].id;
      echo.forEach((message) => this.#chats.hear(message));
    });
    try {
      return (await Promise.all([sending, awaited.promise]))[1];
    } finally {
      clearTimeout(deadline);
      this.#awaited.delete(awaited);
    }
  }

  hear({ nick, replyTo, text, spoken }) {
    for (const awaited of this.#awaited) {
      if (spoken && replyTo && nick === awaited.nick && replyTo === awaited.id)
        awaited.resolve(text);
    }
  }
}

// A report is whatever its sender made it.
function agentOf(report) {
  const number = (value) => (Number.isFinite(value) && value > 0 ? value : 0);
  const words = (value) => (typeof value === "string" ? value : "");
  const resting = report.broken ? "broken" : report.asleep ? "asleep" : report.state;
  return {
    nick: report.nick,
    server: words(report.server),
    state: BUSY[report.state] ?? resting,
    since: Date.parse(words(report.since)) || null,
    task: words(report.task),
    request: /^request (\d+)$/.exec(words(report.task))?.[1] ?? null,
    asleep: words(report.asleep),
    queued: number(report.queued),
    tokens: number(report.tokens_in) + number(report.tokens_out),
    cost: number(report.cost),
    hours: Array.isArray(report.hours)
      ? report.hours.map((thousands) => 1000 * number(thousands))
      : [],
  };
}
