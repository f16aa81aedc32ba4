// The parts of the model, wired together, and which conversation is in view.

import { Session, unlessDisconnected } from "../irc/session.js";
import { Absence } from "./absence.js";
import { Agents } from "./agents.js";
import { Chats } from "./chats.js";
import { Markdown } from "./markdown.js";
import { Outbox } from "./outbox.js";
import { recall, remember } from "./saved.js";
import { Unread } from "./unread.js";

const PRESENCE_MS = 3000;
const DIGEST_MS = 12 * 3600_000;

export class App {
  // {digestSince} or {conversation, thread}; null at first. A conversation may come with an `excerpt`
  // to show in its place, the id to `focus` on or else `atEnd`, and `firstTags` for what is sent first.
  view = null;
  #screen;
  #due = false;
  #presenceTimer;

  // The screen has draw(), and toast(text, action).
  constructor(login, screen) {
    this.#screen = screen;
    this.session = new Session(login);
    this.chats = new Chats(this.session, this);
    this.outbox = new Outbox(this.session, this.chats, this.changed);
    this.unread = new Unread(this.session, this.chats);
    this.agents = new Agents(this.session, this.chats);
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

  failed = (error) => this.toast(error.message);

  toast(text, action) {
    this.#screen.toast(text, action);
  }

  show(conversation, details = {}) {
    this.view = { conversation, thread: null, ...details };
    remember(`place ${this.session.login.account}`, conversation.name);
    this.changed();
  }

  showDigest(since = Date.now() - DIGEST_MS) {
    this.view = { digestSince: since };
    this.changed();
  }

  // Shows the message in its place; `wanted` has its time and nick.
  async showMessage(name, wanted) {
    const conversation = this.chats.open(name);
    const among = ({ outline }) =>
      outline.messages.find(({ time, nick }) => time === wanted.time && nick === wanted.nick);
    const excerpt = among(conversation) ? null : await conversation.excerpt(wanted.time);
    const entry = among(excerpt ?? conversation);
    const thread = (entry && (excerpt ?? conversation).outline.threadOf(entry)?.name) ?? null;
    this.show(conversation, { thread, excerpt, focus: entry?.id });
  }

  async join(channel) {
    const [joined] = await this.chats.command("JOIN", channel);
    const conversation = this.chats.find(joined.params[0] ?? channel);
    if (conversation) this.show(conversation);
  }

  // Gives an agent's daemon a command, and shows its reply.
  order(nick, command) {
    const tell = (reply) => this.toast(`${nick}: ${reply.replace(`${this.session.nick}: `, "")}`);
    return this.agents.command(nick, command).then(tell, this.failed);
  }

  async connected() {
    this.changed();
    try {
      await this.chats.catchUp().catch(this.failed);
      this.outbox.flush();
      await this.agents.refresh();
    } catch (error) {
      unlessDisconnected(error);
      return;
    }
    this.#pollPresence(PRESENCE_MS);
    if (!this.view) this.#begin();
    this.changed();
  }

  disconnected() {
    this.chats.interrupt();
    this.changed();
  }

  heard(message) {
    this.chats.hear(message);
  }

  said(entry) {
    this.agents.hear(entry);
    if (entry.agent) this.#pollPresence(100);
  }

  invited(nick, channel) {
    const act = () => this.join(channel).catch(this.failed);
    this.toast(`${nick} invites you to ${channel}.`, { label: "Join", act });
  }

  #begin() {
    this.#showUsual();
    const lastRead = () => Math.max(0, ...[...this.chats.all.values()].map((c) => c.readUntil));
    const returned = (left) => this.agents.all.length && this.showDigest(left);
    this.absence.watch(lastRead, returned, this.changed);
  }

  #showUsual() {
    const names = [
      recall(`place ${this.session.login.account}`) ?? "",
      "#general",
      ...this.chats.all.keys(),
    ];
    const conversation = names.map((name) => this.chats.find(name)).find(Boolean);
    if (conversation) this.show(conversation);
    else this.showDigest();
  }

  // This is also how a connection that died in silence is noticed.
  #pollPresence(delay) {
    clearTimeout(this.#presenceTimer);
    this.#presenceTimer = setTimeout(() => {
      this.#pollPresence(PRESENCE_MS);
      if (!document.hidden) this.agents.refresh().then(this.changed, unlessDisconnected);
    }, delay);
  }
}
