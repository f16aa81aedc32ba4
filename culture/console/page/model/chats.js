// Every conversation, kept current from what the server sends.

import { Disconnected } from "../irc/connection.js";
import { cut, fold, isChannel } from "../irc/message.js";
import { TYPING } from "../irc/tags.js";
import { Conversation } from "./conversation.js";
import { entryOf } from "./entry.js";

/** @typedef {import("../irc/message.js").Message} Message */
/** @typedef {import("./entry.js").Entry} Entry */
/** @typedef {import("../irc/session.js").Session} Session */

const TYPING_MS = 6000;
const MAX_DIRECT = "200";
const FIRST_CHANNELS = "#general,#alerts";

export class Chats {
  /** @type {Map<string, Conversation>} */
  all = new Map();
  network = "";
  // Whether it is known yet which conversations there are.
  ready = false;
  #session;
  #observer;
  #remarks = 0;

  /**
   * @param {Session} session
   * @param {import("./app.js").App} observer
   */
  constructor(session, observer) {
    this.#session = session;
    this.#observer = observer;
  }

  /** @param {string} name */
  find(name) {
    return this.all.get(fold(name));
  }

  /** @param {string} name */
  open(name) {
    const known = this.find(name);
    if (known) return known;
    const conversation = new Conversation(this.#session, name);
    this.all.set(conversation.key, conversation);
    if (this.ready) {
      this.#askForMark(conversation)
        .then(() => this.load(conversation))
        .catch(this.#observer.failed);
    }
    return conversation;
  }

  /**
   * Runs a command whose reply changes what is shown, such as JOIN.
   * @type {(command: string, ...params: string[]) => Promise<Message[]>}
   */
  async command(command, ...params) {
    const reply = await this.#session.ask(command, ...params);
    reply.forEach((message) => this.hear(message));
    return reply;
  }

  async listChannels() {
    const listed = (await this.#session.ask("LIST")).filter(({ command }) => command === "322");
    return listed.map(({ params: [, name, members, topic] }) => ({ name, members, topic }));
  }

  // Finds out which conversations there are. Their messages come with `load` and `loadRest`.
  async catchUp() {
    for (const conversation of this.all.values()) conversation.members.clear();
    // The reply comes after the channels that the account is put back in.
    const span = ["9000", "1970"].map((year) => `timestamp=${year}-01-01T00:00:00.000Z`);
    const targets = await this.#session.ask("CHATHISTORY", "TARGETS", ...span, MAX_DIRECT);
    for (const { key, isChannel, members } of this.all.values()) {
      if (isChannel && !members.size) this.all.delete(key);
    }
    for (const { params } of targets) if (params[1] && !isChannel(params[1])) this.open(params[1]);
    if (!this.ready && ![...this.all.keys()].some(isChannel)) {
      await this.command("JOIN", FIRST_CHANNELS).catch(this.#observer.failed);
    }
    const direct = [...this.all.values()].filter((conversation) => !conversation.isChannel);
    await Promise.all(direct.map((conversation) => this.#askForMark(conversation)));
    this.ready = true;
  }

  /** Reads the latest messages of one conversation. @param {Conversation} conversation */
  async load(conversation) {
    await conversation.loadLatest();
    this.#observer.recount(conversation);
    this.#observer.changed();
  }

  /**
   * Loads each conversation that is behind, one at a time and the one in view first. The server
   * answers in order, so asking for all at once would hold up whatever the view needs.
   * @param {() => Conversation | undefined} shown
   */
  async loadRest(shown) {
    const waiting = new Set([...this.all.values()].filter(({ isBehind }) => isBehind));
    while (waiting.size) {
      const next = [shown(), ...waiting].find((each) => each && waiting.delete(each));
      if (next && next === this.find(next.name)) await this.load(next).catch(this.#unlessGone);
    }
  }

  /** @param {Error} error */
  #unlessGone = (error) => {
    if (error instanceof Disconnected) throw error;
    this.#observer.failed(error);
  };

  interrupt() {
    for (const conversation of this.all.values()) conversation.interrupt();
  }

  /** @param {Message} message */
  hear(message) {
    const { nick, command, params } = message;
    const [first, second] = params;
    if (/^(PRIVMSG|NOTICE|TAGMSG)$/.test(command)) this.#said(entryOf(message));
    else if (command === "JOIN") this.open(first).members.add(nick);
    else if (command === "PART") this.#left(first, nick);
    else if (command === "KICK") this.#left(first, second);
    else if (command === "QUIT") this.#renamed(nick, null);
    else if (command === "NICK") this.#renamed(nick, first);
    else if (command === "TOPIC") this.#update(first, { topic: second });
    else if (command === "332") this.#update(second, { topic: params[2] });
    else if (command === "353") this.#named(params[2], params[3]);
    else if (command === "MARKREAD") this.#marked(first, Date.parse(cut(second, "=")[1]) || 0);
    else if (command === "REDACT") this.#deleted(this.placeOf(nick, first), second);
    else if (command === "MARKTHREAD") this.#recount(first, second);
    else if (command === "INVITE" && first === this.#session.nick)
      this.#observer.invited(nick, second);
    else if (command === "005")
      this.network = / NETWORK=(\S+)/.exec(params.join(" "))?.[1] ?? this.network;
    this.#observer.changed();
  }

  /** A channel's mark comes unasked. @param {Conversation} conversation */
  async #askForMark(conversation) {
    if (!conversation.isChannel) await this.command("MARKREAD", conversation.name).catch(() => {});
  }

  /** @type {(nick: string, target: string) => string} */
  placeOf(nick, target) {
    return isChannel(target) || nick === this.#session.nick ? target : nick;
  }

  /** @param {Entry} entry */
  #said(entry) {
    const name = this.placeOf(entry.nick, entry.target);
    const passing = !entry.spoken && TYPING in entry.tags;
    const conversation = isChannel(name) || !entry.spoken ? this.find(name) : this.open(name);
    if (entry.tags[TYPING] === "active" && entry.nick !== this.#session.nick) {
      conversation?.typing.set(entry.nick, performance.now() + TYPING_MS);
      setTimeout(this.#observer.changed, TYPING_MS + 10);
    } else if (passing || !entry.agent) {
      conversation?.typing.delete(entry.nick);
    }
    if (passing) return;
    // The server's own remarks are not in history, and have no id.
    entry.id ??= `remark-${++this.#remarks}`;
    conversation?.add(entry);
    if (entry.spoken) this.#recount(name, entry.thread ?? "*");
    this.#observer.said(entry);
  }

  /** @type {(channel: string, nick: string) => void} */
  #left(channel, nick) {
    if (nick === this.#session.nick) this.all.delete(fold(channel));
    else this.find(channel)?.members.delete(nick);
  }

  /** @type {(nick: string, newNick: string | null) => void} */
  #renamed(nick, newNick) {
    if (newNick && nick === this.#session.nick) this.#session.nick = newNick;
    for (const { members } of this.all.values()) {
      if (members.delete(nick) && newNick) members.add(newNick);
    }
  }

  /** @type {(channel: string, names: string) => void} */
  #named(channel, names) {
    for (const name of names.split(" "))
      this.find(channel)?.members.add(name.replace(/^[@+]+/, ""));
  }

  /** @type {(name: string, time: number) => void} */
  #marked(name, time) {
    this.#update(name, { readUntil: time || this.find(name)?.readUntil });
    if (this.find(name)?.loaded) this.#recount(name);
  }

  /** @type {(name: string, part?: string) => void} */
  #recount(name, part) {
    const conversation = this.find(name);
    if (conversation) this.#observer.recount(conversation, part);
  }

  /** @type {(name: string, id: string) => void} */
  #deleted(name, id) {
    const conversation = this.find(name);
    conversation?.remove(id);
    if (conversation) this.#observer.deleted(conversation, id);
  }

  /** @type {(name: string, changes: Partial<Conversation>) => void} */
  #update(name, changes) {
    Object.assign(this.find(name) ?? {}, changes);
  }
}
