// The parts of the model, wired together, and which conversation is in view.

import { Refused } from "../irc/connection.js";
import { isChannel } from "../irc/message.js";
import { Session, unlessDisconnected } from "../irc/session.js";
import { Absence } from "./absence.js";
import { addressIn, hashOf } from "./address.js";
import { Agents } from "./agents.js";
import { Chats } from "./chats.js";
import { Drafts } from "./drafts.js";
import { FileHost } from "./filehost.js";
import { Inbox } from "./inbox.js";
import { Markdown } from "./markdown.js";
import { Outbox } from "./outbox.js";
import { Pictures } from "./pictures.js";
import { Records } from "./records.js";
import { recall, remember } from "./saved.js";
import { Tasks } from "./tasks.js";
import { Unread } from "./unread.js";
import { Uploads } from "./uploads.js";
import { Work } from "./work.js";

const CHECK_MS = 5000;

/** @typedef {import("./address.js").Address} Address */
/** @typedef {import("./conversation.js").Conversation} Conversation */
/** @typedef {{label: string, act: () => unknown}} Action */
/**
 * A `page` with its parameters, which are strings; or a `conversation` and perhaps a `thread`.
 * A conversation may come with an `excerpt` to show in its place, the id to `focus` on or else
 * `atEnd`, and the id of the message that a new thread starts `from`.
 * @typedef {{
 *   page?: string, conversation?: Conversation, thread?: string | null,
 *   excerpt?: Conversation | null, focus?: string, atEnd?: boolean,
 *   from?: string, [parameter: string]: any,
 * }} View
 */
/** @typedef {View & {conversation: Conversation}} ChatView */
/**
 * @typedef {{
 *   address: string, draw(): void, has(page: string): boolean,
 *   setAddress(hash: string, replace: boolean): void, toast(text: string, action?: Action): void,
 * }} Display
 */

export class App {
  /** @type {View | null} */
  view = null;
  #screen;
  #due = false;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #checkTimer;

  /**
   * @param {import("../irc/login.js").Login} login
   * @param {Display} screen
   */
  constructor(login, screen) {
    this.#screen = screen;
    this.session = new Session(login);
    this.chats = new Chats(this.session, this);
    this.outbox = new Outbox(this.session, this.chats, this.changed);
    this.unread = new Unread(this.session, this.chats, this.changed);
    this.drafts = new Drafts(login.account);
    this.fileHost = new FileHost(login);
    this.uploads = new Uploads(this.fileHost, this.changed);
    this.pictures = new Pictures(this.fileHost);
    this.work = new Work(this.session, this.changed);
    this.agents = new Agents(this.session, this.chats, this.work);
    this.inbox = new Inbox(this.work, this.session);
    this.records = new Records(this.session, this.work, this.changed);
    this.tasks = new Tasks(this.session, this.work, this.changed);
    this.markdown = new Markdown(login, this.changed);
    this.absence = new Absence(login.account);
  }

  changed = () => {
    if (this.#due) return;
    this.#due = true;
    setTimeout(() => {
      this.#due = false;
      const shown = this.view?.conversation;
      if (shown && shown !== this.chats.find(shown.name)) this.#showUsual();
      this.#screen.draw();
    });
  };

  /** @param {Error & {action?: Action}} error */
  failed = (error) => this.toast(error.message, error.action);

  /** @type {(text: string, action?: Action) => void} */
  toast(text, action) {
    this.#screen.toast(text, action);
  }

  /**
   * Shows a view, and makes an entry in the browser's history unless it is to `replace` this one.
   * @param {View} view
   */
  go(view, replace = false) {
    const { conversation, thread, focus, from } = view;
    this.view = view;
    if (conversation) remember(`place ${this.session.login.account}`, conversation.name);
    const address = conversation
      ? { page: "chat", in: conversation.name, thread, msgid: focus, from }
      : /** @type {Address} */ (view);
    this.#screen.setAddress(hashOf(address), replace);
    this.changed();
  }

  /**
   * @param {Conversation} conversation
   * @param {View} details
   */
  show(conversation, details = {}, replace = false) {
    this.go({ conversation, thread: null, ...details }, replace);
  }

  /** @param {number} [since] */
  showDigest(since) {
    this.go(since ? { page: "digest", since: String(since) } : { page: "digest" });
  }

  /**
   * Shows a message among those around it.
   * @param {string} place A channel, or the other side of a DM.
   * @param {string} msgid
   */
  async showMessage(place, msgid, replace = false) {
    const conversation = await this.#enter(place);
    const isHeld = conversation.outline.messages.some(({ id }) => id === msgid);
    const excerpt = isHeld ? null : await conversation.excerpt(msgid);
    const { outline } = excerpt ?? conversation;
    const entry = outline.byId.get(msgid);
    if (!entry) throw new Error("That message is no longer kept.");
    const thread = outline.threadOf(entry)?.name ?? null;
    if (thread) await conversation.loadThread(thread);
    const isNeeded = !conversation.outline.byId.has(msgid);
    this.show(conversation, { thread, excerpt: isNeeded ? excerpt : null, focus: msgid }, replace);
  }

  /**
   * Shows a channel that one is in, or the DM with whoever has that name, online or not.
   * @param {string} name
   */
  async showPlace(name) {
    const conversation = await this.#enter(name);
    this.show(conversation);
    return conversation;
  }

  /** Shows what the browser's address names: at the start, and after Back or a link. */
  async followAddress() {
    if (!this.chats.ready) return;
    const address = addressIn(this.#screen.address);
    try {
      if (!address || !(address.page === "chat" ? address.in : this.#screen.has(address.page)))
        this.#showUsual();
      else if (address.page !== "chat") this.go(address, true);
      else if (address.msgid) await this.showMessage(address.in, address.msgid, true);
      else
        this.show(
          await this.#enter(address.in),
          { thread: address.thread ?? null, from: address.from },
          true,
        );
    } catch (error) {
      this.failed(/** @type {Error} */ (error));
      this.#showUsual();
    }
  }

  /**
   * An address may come from anyone, so following one never joins or makes a channel unasked.
   * @param {string} place
   */
  async #enter(place) {
    if (this.chats.find(place)) return this.chats.open(place);
    if (!isChannel(place)) return this.chats.open(await this.#nickOf(place));
    const act = () => this.join(place).catch(this.failed);
    throw Object.assign(new Error(`You are not in ${place}.`), { action: { label: "Join", act } });
  }

  /** @param {string} name */
  async #nickOf(name) {
    try {
      return (await this.session.ask("LOOKUP", name))[0].params[1];
    } catch (error) {
      throw error instanceof Refused ? new Error(`Nobody is called ${name}.`) : error;
    }
  }

  /** @type {(name: string, channel: string) => Promise<void>} */
  async invite(name, channel) {
    const nick = await this.#nickOf(name);
    await this.session.ask("INVITE", nick, channel).catch((error) => {
      throw error.code === "401" ? new Error(`${nick} is offline, so cannot be invited.`) : error;
    });
    this.toast(`You invited ${nick} to ${channel}.`);
  }

  /** @type {(channel: string, key?: string) => Promise<void>} */
  async join(channel, key) {
    const [joined] = await this.chats.command("JOIN", channel, ...(key ? [key] : []));
    const conversation = this.chats.find(joined.params[0] ?? channel);
    if (conversation) this.show(conversation);
  }

  /**
   * Gives an agent's daemon a command, once however often it is clicked, and shows its reply.
   * @param {string} nick @param {string} command
   */
  async order(nick, command) {
    const reply = await this.agents.commandOnce(nick, command).catch(this.failed);
    if (reply) this.toast(`${nick}: ${reply.text.replace(`${this.session.nick}: `, "")}`);
  }

  async connected() {
    this.changed();
    try {
      await Promise.all([this.#catchUp(), this.work.load()]);
      this.#checkConnection();
      if (!this.view) await this.#begin();
      this.changed();
      await this.chats.loadRest(() => this.view?.conversation);
    } catch (error) {
      unlessDisconnected(error);
    }
  }

  // Only the conversation that is about to be shown is read before the page shows anything.
  async #catchUp() {
    try {
      await this.chats.catchUp();
      const address = addressIn(this.#screen.address);
      const first = address ? this.chats.find(address.in ?? "") : this.#usualConversation();
      if (first) await this.chats.load(first);
    } catch (error) {
      this.failed(/** @type {Error} */ (error));
    }
    this.outbox.flush();
  }

  disconnected() {
    this.chats.interrupt();
    this.changed();
  }

  /** @param {import("../irc/message.js").Message} message */
  heard(message) {
    this.work.hear(message);
    this.chats.hear(message);
  }

  /** @param {import("./agents.js").Reply} entry */
  said(entry) {
    this.agents.hear(entry);
  }

  /** @type {(conversation: Conversation, part?: string) => void} */
  recount(conversation, part) {
    this.unread.recount(conversation, part);
  }

  /** @type {(conversation: Conversation, id: string) => void} */
  deleted(conversation, id) {
    if (this.view?.conversation === conversation) this.view.excerpt?.remove(id);
    this.recount(conversation);
  }

  /** @type {(nick: string, channel: string) => void} */
  invited(nick, channel) {
    const act = () => this.join(channel).catch(this.failed);
    this.toast(`${nick} invites you to ${channel}.`, { label: "Join", act });
  }

  async #begin() {
    // The digest opens by itself only over a plain conversation, not over what a link named.
    const isPlain = () => this.view?.conversation && !this.view.focus;
    await this.followAddress();
    const lastRead = () => Math.max(0, ...[...this.chats.all.values()].map((c) => c.readUntil));
    const returned = (/** @type {number} */ left) =>
      isPlain() && this.agents.all.length && this.showDigest(left);
    this.absence.watch(lastRead, returned, this.changed);
  }

  #usualConversation() {
    const names = [
      recall(`place ${this.session.login.account}`) ?? "",
      "#general",
      ...this.chats.all.keys(),
    ];
    return names.map((name) => this.chats.find(name)).find(Boolean);
  }

  #showUsual() {
    const conversation = this.#usualConversation();
    this.go(conversation ? { conversation, thread: null } : { page: "digest" }, true);
  }

  // This is how a connection that died in silence is noticed. It keeps shown times fresh too.
  #checkConnection() {
    clearTimeout(this.#checkTimer);
    this.#checkTimer = setTimeout(() => {
      this.#checkConnection();
      if (!document.hidden)
        this.session.ask("PING", "alive").then(this.changed, unlessDisconnected);
    }, CHECK_MS);
  }
}
