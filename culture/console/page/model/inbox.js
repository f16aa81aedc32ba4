// What waits for this person: approvals, questions, and failures that they have not yet seen.

import { keyOf } from "./work.js";

/**
 * @typedef {import("./rows.js").RequestRow} RequestRow
 * @typedef {import("./rows.js").ApprovalRow} ApprovalRow
 * @typedef {{key: string, kind: "approval" | "question" | "failure", agent: string,
 *   asker: string | null}} News
 */

const MAX_REMEMBERED = 1000;

export class Inbox {
  /** Called once for each thing that begins to wait. @type {(news: News) => void} */
  onNews = () => {};
  #work;
  /** The keys of requests that failed since the digest was last read. @type {Set<string>} */
  #failed = new Set();
  /** @type {Set<string>} */
  #told = new Set();

  /** @param {import("./work.js").Work} work @param {{nick: string}} session */
  constructor(work, session) {
    this.#work = work;
    work.watch("APPROVAL", (/** @type {ApprovalRow} */ { agent, id, asker, may }) => {
      if (may.includes("approve"))
        this.#tell({ key: `${agent} ${id}`, kind: "approval", agent, asker });
    });
    work.watch("REQUEST", (/** @type {RequestRow} */ row) => {
      const { agent, asker, question, may } = row;
      if (question && may.includes("answer"))
        this.#tell({ key: question.msgid, kind: "question", agent, asker });
      const hasFailed = row.state === "failed" || row.state === "interrupted";
      if (!hasFailed) this.#failed.delete(keyOf(row));
      else if (may.includes("retry") || asker === session.nick) {
        const key = `${keyOf(row)} ${row.attempt}`;
        if (this.#tell({ key, kind: "failure", agent, asker })) keep(this.#failed, keyOf(row));
      }
    });
  }

  // Those that expire first come first. An agent that is offline can take no answer.
  get approvals() {
    return [...this.#work.approvals.values()]
      .filter(({ may, agent }) => may.includes("approve") && this.#isOnline(agent))
      .sort((one, other) => one.expires_at - other.expires_at);
  }

  get questions() {
    return [...this.#work.asking.values()]
      .filter(({ may, agent }) => may.includes("answer") && this.#isOnline(agent))
      .sort((one, other) => one.asked_at - other.asked_at);
  }

  /** The request whose question is that message, if it waits for this person. @param {string} msgid */
  questionAt(msgid) {
    const row = this.#work.asking.get(msgid);
    return row?.may.includes("answer") && this.#isOnline(row.agent) ? row : null;
  }

  // The agents that cannot go on without this person.
  get stuck() {
    return [...this.#work.agents.values()].filter(
      ({ may, online, status, open, unread }) =>
        may.includes("command") && (online ? status?.activity === "broken" : open + unread > 0),
    );
  }

  get failures() {
    return this.#failed.size;
  }

  get count() {
    return this.approvals.length + this.questions.length + this.failures;
  }

  markSeen() {
    this.#failed.clear();
  }

  /** @param {string} agent */
  #isOnline(agent) {
    return Boolean(this.#work.agents.get(agent)?.online);
  }

  /** @param {News} news */
  #tell(news) {
    if (this.#told.has(news.key)) return false;
    keep(this.#told, news.key);
    this.onNews(news);
    return true;
  }
}

/** @param {Set<string>} keys @param {string} key */
function keep(keys, key) {
  keys.add(key);
  const [oldest] = keys;
  if (keys.size > MAX_REMEMBERED) keys.delete(oldest);
}
