// The messages in view. It follows the newest, and keeps the reader's place while more is loaded.

import { fold } from "../irc/message.js";
import { after } from "../model/unread.js";
import { button, h, sync } from "./dom.js";
import { icon } from "./icons.js";
import { openInvite } from "./invite.js";
import { draftRow, messageRow } from "./message.js";
import { day, midnight } from "./wording.js";

/** @typedef {import("../model/app.js").App} App */
/** @typedef {import("../model/app.js").ChatView} ChatView */
/** @typedef {import("../model/entry.js").Entry} Entry */

const NEAR_END_PIXELS = 40;
const NEAR_EDGE_PIXELS = 400;
// A thread with little in it must not pull in all of its channel unasked.
const MAX_FRUITLESS_PAGES = 5;

export class Feed {
  #app;
  // It is set by the first draw().
  #view = /** @type {ChatView} */ ({});
  #list = h(".messages", { role: "log", "aria-label": "Messages" });
  #scroller = h(".scroller", { tabindex: 0, scroll: () => this.#scrolled() }, this.#list);
  #latest = button(".latest", () => this.toEnd(), icon("down"), "Latest messages");
  #following = true;
  #placed = false;
  #readUntil = 0;
  #loading = false;
  #fruitless = 0;
  #top = 0;
  #isThreadRead = false;
  element = h(".feed", { keydown: (event) => this.#step(event) }, this.#scroller, this.#latest);

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    const resized = new ResizeObserver(() => this.#follow());
    for (const element of [this.#list, this.#scroller]) resized.observe(element);
  }

  get #source() {
    return this.#view.excerpt ?? this.#view.conversation;
  }

  get #newLine() {
    return this.#list.querySelector(".divider.new");
  }

  get #isComplete() {
    const { conversation, thread } = this.#view;
    if (!thread || this.#source.complete) return this.#source.complete;
    const count = this.#app.unread.countOf(conversation, thread)?.messages ?? 0;
    return this.#isThreadRead && this.#source.outline.shown(thread).length >= count;
  }

  get #isLoaded() {
    return this.#source.loaded && (!this.#view.thread || this.#isThreadRead);
  }

  toEnd() {
    const { conversation, thread, excerpt } = this.#view;
    if (excerpt) this.#app.show(conversation, { thread, atEnd: true });
    this.#following = true;
    this.#follow();
    this.#app.changed();
  }

  draw() {
    const { unread, absence } = this.#app;
    const view = /** @type {ChatView} */ (this.#app.view);
    if (view !== this.#view) this.#enter(view);
    const atEnd = () => this.#following && !view.excerpt;
    const markRead = () =>
      atEnd() &&
      this.#placed &&
      absence.isAttentive &&
      unread.markRead(view.conversation, view.thread);
    // What arrives before the reader's eyes gets no line above it, and a line once drawn stays put.
    markRead();
    if (!this.#newLine) this.#readUntil = unread.mark(view.conversation, view.thread);
    this.#keepingPlace(() => sync(this.#list, this.#rows()));
    if (!this.#placed && this.#isLoaded) this.#place();
    this.#following ||= this.#isAtEnd();
    this.#follow();
    this.#latest.hidden = atEnd();
    markRead();
    this.#fill();
  }

  /** @param {ChatView} view */
  #enter(view) {
    [this.#view, this.#placed, this.#following, this.#fruitless] = [view, false, true, 0];
    this.#isThreadRead = false;
    sync(this.#list, []);
    if (view.thread) this.#readThread(view, view.thread);
  }

  /** @type {(view: ChatView, thread: string) => Promise<void>} */
  async #readThread(view, thread) {
    await view.conversation.loadThread(thread).catch(this.#app.failed);
    if (view === this.#view) this.#isThreadRead = true;
    this.#app.changed();
  }

  #rows() {
    const { conversation, thread } = this.#view;
    const { outline } = this.#source;
    /** @type {import("./dom.js").Row[]} */
    const rows = [this.#opening()];
    const unread = new Set(after(outline.shown(thread), this.#readUntil));
    /** @type {Entry | null} */
    let previous = null;
    let anyNew = false;
    for (const entry of outline.shown(thread)) {
      const isNew = unread.has(entry) && entry.nick !== this.#app.session.nick;
      const isNextDay = !previous || midnight(entry.time) !== midnight(previous.time);
      const dividers = [
        isNextDay && divider(`day ${entry.id}`, day(entry.time)),
        isNew && !anyNew && divider("new", "New", ".new"),
      ].filter((row) => row !== false);
      anyNew ||= isNew;
      rows.push(...dividers, messageRow(this.#app, outline, entry, previous, dividers.length > 0));
      previous = entry;
    }
    const isHere = (/** @type {import("../model/outbox.js").Draft} */ draft) =>
      fold(draft.target) === conversation.key && draft.thread === thread;
    return [
      ...rows,
      ...this.#app.outbox.waiting.filter(isHere).map((each) => draftRow(this.#app, each)),
    ];
  }

  #opening() {
    const { name, isChannel } = this.#source;
    const state = this.#isComplete
      ? "start"
      : this.#fruitless < MAX_FRUITLESS_PAGES
        ? "loading"
        : "more";
    const more = () => {
      this.#fruitless = 0;
      this.#app.changed();
    };
    const hint = isChannel
      ? "Mention an agent with @ to give it work."
      : "Only the two of you see this.";
    const build = {
      start: () =>
        h(
          ".opening",
          {},
          h("h2", {}, this.#view.thread ?? name),
          h("p.muted", {}, hint),
          isChannel &&
            !this.#view.thread &&
            button(
              "",
              () => openInvite(this.#app, name),
              icon("plus"),
              "Invite an agent or a person",
            ),
        ),
      loading: () => h(".earlier.muted", {}, "Loading…"),
      more: () => h(".earlier", {}, button("", more, "Look further back")),
    }[state];
    return { key: "opening", state, build };
  }

  #place() {
    this.#placed = true;
    const focus = this.#view.focus && this.#rowOf(this.#view.focus);
    const start = focus || this.#newLine;
    if (!start || this.#view.atEnd) return;
    start.scrollIntoView({ block: focus ? "center" : "start" });
    this.#following = this.#isAtEnd();
  }

  /**
   * Rows above the reader come, and grow as they are rendered.
   * @param {() => void} change
   */
  #keepingPlace(change) {
    if (this.#following) return change();
    const edge = this.#scroller.getBoundingClientRect().top;
    const rows = this.#messages();
    const anchor = rows.find((row) => row.getBoundingClientRect().top >= edge) ?? rows.at(-1);
    const before = anchor?.getBoundingClientRect().top ?? 0;
    change();
    const moved = anchor && this.#rowOf(anchor.dataset.id ?? "");
    const shift = moved && moved.getBoundingClientRect().top - before;
    if (shift) this.#scroller.scrollTop += shift;
  }

  #messages() {
    return /** @type {HTMLElement[]} */ ([...this.#list.querySelectorAll("[data-id]")]);
  }

  /** @param {string} id */
  #rowOf(id) {
    return this.#list.querySelector(`[data-id="${CSS.escape(id)}"]`);
  }

  // The end of an excerpt is not the end: more is loaded there.
  #isAtEnd() {
    return !this.#view.excerpt && this.#pixelsBelow() < NEAR_END_PIXELS;
  }

  #pixelsBelow() {
    const { scrollHeight, scrollTop, clientHeight } = this.#scroller;
    return scrollHeight - scrollTop - clientHeight;
  }

  #follow() {
    if (this.#following) this.#scroller.scrollTop = this.#scroller.scrollHeight;
    this.#top = this.#scroller.scrollTop;
  }

  // Only moving up stops the following: the end also moves away when a row grows.
  #scrolled() {
    const following = this.#isAtEnd() || (this.#following && this.#scroller.scrollTop >= this.#top);
    if (following !== this.#following) this.#app.changed();
    [this.#following, this.#top] = [following, this.#scroller.scrollTop];
    this.#fill();
  }

  async #fill() {
    if (
      this.#loading ||
      !this.#view.conversation ||
      !this.#isLoaded ||
      !this.#app.session.connection
    )
      return;
    if (this.#fruitless >= MAX_FRUITLESS_PAGES && !this.#view.excerpt) return;
    const [source, view] = [this.#source, this.#view];
    const isNearStart = this.#scroller.scrollTop < NEAR_EDGE_PIXELS;
    const earlier = isNearStart && !this.#isComplete && this.#fruitless < MAX_FRUITLESS_PAGES;
    const later = view.excerpt && this.#pixelsBelow() < NEAR_EDGE_PIXELS;
    if (!earlier && !later) return;
    this.#loading = true;
    const shown = source.outline.shown(view.thread).length;
    try {
      if (earlier) await source.loadEarlier();
      else if (await view.conversation.extend(source)) view.excerpt = null;
    } catch (error) {
      // It is tried again at the next scroll or change, and not at once.
      this.#app.failed(/** @type {Error} */ (error));
      this.#loading = false;
      return;
    }
    if (earlier)
      this.#fruitless = source.outline.shown(view.thread).length > shown ? 0 : this.#fruitless + 1;
    this.#loading = false;
    this.#app.changed();
  }

  /**
   * The arrow keys go from message to message, and Tab into one's buttons.
   * @param {KeyboardEvent & {target: HTMLElement}} event
   */
  #step(event) {
    const direction = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!direction || event.altKey || !event.target.matches(".scroller, .message")) return;
    const rows = this.#messages();
    const at = rows.indexOf(event.target);
    (at < 0 ? rows.at(-1) : rows[at + direction])?.focus();
    event.preventDefault();
  }
}

/**
 * @param {string} key
 * @param {string} label
 */
function divider(key, label, selector = "") {
  return { key, state: label, build: () => h(`.divider${selector}`, {}, h("span", {}, label)) };
}
