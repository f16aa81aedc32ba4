// The agents of every linked server, from the roster and their presence, and commands to them.

import { linesFor } from "../irc/multiline.js";
import { ASIDE } from "../irc/tags.js";
import { entriesOf } from "./entry.js";
import { roster } from "./work.js";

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

  get all() {
    return [...this.#reports.values()].sort((one, other) => one.nick.localeCompare(other.nick));
  }

  find(nick) {
    return this.#reports.get(nick);
  }

  // The roster says who there is, and what outlives a daemon. Presence adds what is live.
  async refresh() {
    const [listed, rows] = await Promise.all([
      this.#session.ask("PRESENCE", "LIST"),
      roster(this.#session),
    ]);
    const live = listed.slice(0, -1).map(({ params }) => JSON.parse(params[0]));
    const present = new Map(live.filter(({ agent }) => agent).map((each) => [each.nick, each]));
    const known = new Map(rows.map((row) => [row.agent, row]));
    // An older linked server has no roster, so its agents are known only once they have been seen.
    const nicks = new Set([...this.#reports.keys(), ...known.keys(), ...present.keys()]);
    const agent = (nick) => agentOf(nick, present.get(nick), known.get(nick));
    this.#reports = new Map([...nicks].map((nick) => [nick, agent(nick)]));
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
function agentOf(nick, presence, row) {
  const report = presence ?? { state: row?.online ? "online" : "offline" };
  const today = row?.days.find(({ day }) => day === localDate())?.spent ?? {};
  const number = (value) => (Number.isFinite(value) && value > 0 ? value : 0);
  const words = (value) => (typeof value === "string" ? value : "");
  const resting = report.broken ? "broken" : report.asleep ? "asleep" : report.state;
  return {
    nick,
    server: words(row?.server ?? report.server),
    state: BUSY[report.state] ?? resting,
    since: Date.parse(words(report.since)) || null,
    task: words(report.task),
    request: /^request (\d+)$/.exec(words(report.task))?.[1] ?? null,
    asleep: words(report.asleep),
    queued: number(report.queued),
    open: number(row?.open),
    lastSeen: presence ? null : 1000 * number(row?.last_seen),
    tokens: presence
      ? number(report.tokens_in) + number(report.tokens_out)
      : number(today.input_tokens) + number(today.output_tokens),
    cost: number(presence ? report.cost : today.cost),
    hours: Array.isArray(report.hours)
      ? report.hours.map((thousands) => 1000 * number(thousands))
      : [],
  };
}

// Such as 2027-01-15, which is how Swedish writes it.
const localDate = () => new Date().toLocaleDateString("sv");
