// A channel or a DM: an unbroken run of its history, up to now.

import { fold, isChannel } from "../irc/message.js";
import { entriesOf } from "./entry.js";
import { Outline } from "./outline.js";

const PAGE = "100";
const MAX_ENTRIES = 3000;

export class Conversation {
  topic = "";
  members = new Set();
  // Nick: until when they are shown as typing.
  typing = new Map();
  loaded = false;
  // Whether there is nothing earlier to load.
  complete = false;
  readUntil = 0;
  #session;
  #entries = [];
  #outline = null;
  // What was held when the connection broke, since there may be a gap after it; null if none can be.
  #stale = new Set();

  constructor(session, name) {
    this.#session = session;
    this.name = name;
    this.key = fold(name);
    this.isChannel = isChannel(name);
  }

  get outline() {
    return (this.#outline ??= new Outline(this.#entries, this.#session.nick));
  }

  get since() {
    return this.#entries[0]?.time ?? Infinity;
  }

  add(entry) {
    if (this.#entries.some(({ id }) => id === entry.id)) return;
    if (this.#entries.length >= MAX_ENTRIES) {
      this.#entries.shift();
      this.complete = false;
    }
    this.#set([...this.#entries, entry]);
  }

  remove(id) {
    this.#set(this.#entries.filter((entry) => entry.id !== id));
  }

  interrupt() {
    this.#stale ??= new Set(this.#entries);
    this.#set(this.#entries.filter((entry) => this.#stale.has(entry)));
  }

  // If more was missed than a page holds, the old entries go, and scrolling brings them back.
  async loadLatest() {
    const page = await this.#history("LATEST", "*");
    const ids = new Set(page.map(({ id }) => id));
    const joint = this.#entries.findIndex(({ id }) => id === page[0]?.id);
    const earlier = this.#entries.slice(0, Math.max(joint, 0));
    const unbroken = joint >= 0 && (this.#stale?.has(this.#entries[joint]) ?? true);
    const after = this.#entries.slice(this.#entries.findLastIndex(({ id }) => ids.has(id)) + 1);
    if (!unbroken) this.complete = !page.length;
    this.#set([
      ...(unbroken ? earlier : []),
      ...page,
      ...after.filter((e) => !this.#stale?.has(e)),
    ]);
    this.#stale = null;
    this.loaded = true;
  }

  async loadEarlier() {
    const first = this.#entries[0];
    const page = first ? await this.#history("BEFORE", `msgid=${first.id}`).catch(ifPruned) : [];
    if (first !== this.#entries[0]) return;
    this.complete = !page.length;
    this.#set([...page, ...this.#entries]);
  }

  // When an open thread began, so that no earlier page is searched for it; else 0.
  async startOf(thread) {
    const listed = await this.#session.ask("THREADS", this.name);
    const found = listed.find(
      ({ command, params }) => command === "THREADS" && fold(params[1]) === fold(thread),
    );
    return found ? 1000 * found.params[2].split(" ").at(-1) : 0;
  }

  // A conversation of its own, which holds what was said around that message and is not kept current.
  async excerpt(msgid) {
    const excerpt = new Conversation(this.#session, this.name);
    excerpt.#set(await this.#history("AROUND", `msgid=${msgid}`).catch(ifPruned));
    return Object.assign(excerpt, { loaded: true, readUntil: Infinity });
  }

  async #history(subcommand, reference) {
    return entriesOf(
      await this.#session.ask("CHATHISTORY", subcommand, this.name, reference, PAGE),
    );
  }

  #set(entries) {
    this.#entries = entries;
    this.#outline = null;
  }
}

function ifPruned(error) {
  if (error.code === "UNKNOWN_MSGID") return [];
  throw error;
}
