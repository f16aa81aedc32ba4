// One WebSocket: whole messages out of batches, and replies matched to requests by label.

import { format, parse } from "./message.js";
import { joined } from "./multiline.js";
import { MULTILINE } from "./tags.js";

/** @typedef {import("./message.js").Message} Message */
/** @typedef {import("./message.js").Outgoing} Outgoing */

// A server that owes a reply and is silent for this long is given up.
const PATIENCE_MS = 20_000;

export class Disconnected extends Error {}

export class Refused extends Error {
  /** @param {Message} refusal */
  constructor({ command, params }) {
    super(params.at(-1));
    this.code = command === "FAIL" ? params[1] : command;
  }
}

export class Connection {
  /**
   * Called with each message that answers no request.
   * @type {(message: Message) => void}
   */
  onMessage = () => {};
  #socket;
  /** @type {Map<string, {opening: Message, lines: Message[]}>} */
  #batches = new Map();
  /** @type {Map<string, PromiseWithResolvers<Message[]>>} */
  #requests = new Map();
  #labels = 0;
  #watchdog = 0;
  #reason = "The server cannot be reached.";
  /** @type {PromiseWithResolvers<Disconnected>} */
  #ended = Promise.withResolvers();
  #open = true;

  /** @param {string} url */
  constructor(url) {
    this.closed = this.#ended.promise;
    this.#socket = new WebSocket(url, "text.ircv3.net");
    this.#socket.onmessage = ({ data }) => this.#receive(parse(data));
    this.#socket.onclose = () => this.close();
    this.opened = new Promise((resolve) => (this.#socket.onopen = resolve));
  }

  /** @type {(command: string, ...params: string[]) => void} */
  send(command, ...params) {
    this.#socket.send(format({ command, params }));
  }

  /** @type {(command: string, ...params: string[]) => Promise<Message[]>} */
  ask(command, ...params) {
    return this.exchange([{ command, params }]);
  }

  /**
   * Resolves with the messages of the reply. Rejects with Refused or Disconnected.
   * @param {Outgoing[]} lines
   */
  async exchange([first, ...rest]) {
    if (!this.#open) throw new Disconnected(this.#reason);
    const label = String(++this.#labels);
    const lines = [{ ...first, tags: { ...first.tags, label } }, ...rest].map(format);
    /** @type {PromiseWithResolvers<Message[]>} */
    const request = Promise.withResolvers();
    this.#requests.set(label, request);
    if (this.#requests.size === 1) this.#watch();
    for (const line of lines) this.#socket.send(line);
    const reply = await request.promise;
    const refusal = reply.find(({ command }) => /^(FAIL|[45]\d\d)$/.test(command));
    if (refusal) throw new Refused(refusal);
    return reply;
  }

  close() {
    this.#open = false;
    this.#socket.onmessage = null;
    this.#socket.close();
    clearTimeout(this.#watchdog);
    const error = new Disconnected(this.#reason);
    for (const request of this.#requests.values()) request.reject(error);
    this.#requests.clear();
    this.#ended.resolve(error);
  }

  /** @param {Message} line */
  #receive(line) {
    const [first = ""] = line.params;
    if (line.command === "PING") {
      this.send("PONG", first);
    } else if (line.command === "ERROR") {
      this.#reason = first;
    } else if (line.command !== "BATCH") {
      this.#deliver(line.tags, [line]);
    } else if (first.startsWith("+")) {
      this.#batches.set(first.slice(1), { opening: line, lines: [] });
    } else {
      const batch = this.#batches.get(first.slice(1));
      if (!batch) return;
      const { opening, lines } = batch;
      this.#batches.delete(first.slice(1));
      this.#deliver(
        opening.tags,
        opening.params[1] === MULTILINE ? [joined(opening, lines)] : lines,
      );
    }
    this.#watch();
  }

  /** @type {(tags: Message["tags"], messages: Message[]) => void} */
  #deliver({ batch, label }, messages) {
    if (this.#batches.has(batch)) {
      for (const message of messages) this.#batches.get(batch)?.lines.push(message);
    } else if (this.#requests.has(label)) {
      this.#requests.get(label)?.resolve(messages);
      this.#requests.delete(label);
    } else {
      for (const message of messages) this.onMessage(message);
    }
  }

  #watch() {
    clearTimeout(this.#watchdog);
    if (this.#requests.size) this.#watchdog = setTimeout(() => this.close(), PATIENCE_MS);
  }
}
