// What a conversation's entries add up to: messages, threads, requests and approvals.

import { fold, isChannel } from "../irc/message.js";
import { APPROVAL, ASIDE, REQUEST, STATE, VERDICT } from "../irc/tags.js";

export const isOpen = (state) => ["queued", "working", "waiting"].includes(state);

export class Outline {
  messages = [];
  byId = new Map();
  // By folded name: {name, messages}.
  threads = new Map();
  // Commands that buttons sent, and their replies.
  asides = [];
  #requests = new Map();
  #verdicts = new Map();
  #threadOf = new Map();

  /**
   * @param {Entry[]} entries
   * @param {string} me
   * @param {Entry[]} thread One thread's messages. Those before the entries are shown only in it.
   */
  constructor(entries, me, thread = []) {
    const held = new Set(entries.map(({ id }) => id));
    for (const entry of thread) if (!held.has(entry.id)) this.#place(entry);
    this.messages = [];
    const commands = new Set();
    for (const entry of entries) {
      // Anyone can set these tags, but only the server says who is an agent.
      if (entry.agent) this.#heed(entry);
      if (ASIDE in entry.tags && entry.nick === me && !isChannel(entry.target))
        commands.add(entry.id);
      if (commands.has(entry.notice ? entry.replyTo : entry.id)) this.asides.push(entry);
      else if (entry.spoken) this.#place(entry);
    }
  }

  // The thread's messages; or with none, the channel's, where each thread shows its first.
  shown(thread) {
    if (thread) return this.threads.get(fold(thread))?.messages ?? [];
    const seen = new Set();
    return this.messages.filter((entry) => {
      const key = this.threadOf(entry) ?? entry;
      return !seen.has(key) && seen.add(key);
    });
  }

  threadOf(entry) {
    return this.#threadOf.get(entry.id);
  }

  // {agent, number, state} for each agent that took the message up.
  requestsOf(id) {
    return [...(this.#requests.get(id)?.values() ?? [])];
  }

  // The message that is this agent's request of that number.
  askedAs(agent, number) {
    const matches = (each) => each.agent === agent && each.number === number && isOpen(each.state);
    return this.messages.findLast(({ id }) => this.requestsOf(id).some(matches));
  }

  // For a notice that asks for approval: {id, verdict}, with no verdict while it is open.
  approvalOf(entry) {
    const id = entry.agent && entry.notice && entry.tags[APPROVAL];
    if (!/^\w+$/.test(id || "")) return null;
    const request = this.#requests.get(entry.replyTo)?.get(entry.nick);
    const outlived = request && request.endedAt >= entry.time;
    return {
      id,
      verdict: this.#verdicts.get(`${entry.nick} ${id}`) ?? (outlived ? "withdrawn" : null),
    };
  }

  openApprovals() {
    return this.messages.filter((entry) => this.approvalOf(entry)?.verdict === null);
  }

  #heed({ tags, nick, replyTo, time }) {
    if (VERDICT in tags) this.#verdicts.set(`${nick} ${tags[APPROVAL]}`, tags[VERDICT]);
    if (!(STATE in tags && replyTo)) return;
    if (!this.#requests.has(replyTo)) this.#requests.set(replyTo, new Map());
    const state = tags[STATE];
    const number = /^\d+$/.test(tags[REQUEST]) ? tags[REQUEST] : null;
    const endedAt = isOpen(state) ? this.#requests.get(replyTo).get(nick)?.endedAt : time;
    this.#requests.get(replyTo).set(nick, { agent: nick, number, state, endedAt });
  }

  #place(entry) {
    this.messages.push(entry);
    this.byId.set(entry.id, entry);
    const name = entry.thread ?? this.#threadOf.get(entry.replyTo)?.name;
    if (!name) return;
    if (!this.threads.has(fold(name))) this.threads.set(fold(name), { name, messages: [] });
    const thread = this.threads.get(fold(name));
    thread.messages.push(entry);
    this.#threadOf.set(entry.id, thread);
  }
}
