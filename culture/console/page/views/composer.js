// Where one writes, with completion after @. Each conversation keeps its own draft.

import { fold } from "../irc/message.js";
import { REPLY } from "../irc/tags.js";
import { carryOut, commandIn, unescaped } from "../model/commands.js";
import { endsInCode, withFences } from "../model/fences.js";
import { avatar } from "./avatar.js";
import { Choices } from "./choices.js";
import { h } from "./dom.js";
import { iconButton } from "./icons.js";
import { Tray } from "./tray.js";

/** @typedef {import("../model/app.js").App} App */
/** @typedef {import("../model/app.js").ChatView} ChatView */

const MAX_CHOICES = 8;
const MAX_PASTES = 20;
const touch = matchMedia("(pointer: coarse)");

export class Composer {
  #app;
  #sent;
  #tray;
  // Nothing can be typed before the first draw() sets it.
  #view = /** @type {ChatView} */ ({});
  /** @type {string[]} */
  #pastes = [];
  #isCommanding = false;
  #field = h("textarea", {
    rows: 1,
    "aria-label": "Message",
    input: () => this.#edited(),
    keydown: (event) => this.#press(event),
    paste: (event) => this.#pasted(event),
    blur: () => this.#choices.offer([]),
  });
  #choices = new Choices(this.#field, "mentions");
  #send = iconButton("send", "Send", () => this.#submit(), ".primary");
  #problem = h("p.problem", { role: "alert" });
  #status = h("span.typing");
  element = h(
    ".composer",
    {},
    this.#problem,
    h(".box", {}, this.#choices.element, this.#field, this.#send),
    h(
      ".under",
      {},
      this.#status,
      h("span.hint", {}, h("kbd", {}, "Shift+Enter"), " for a new line"),
    ),
  );

  /**
   * @param {App} app
   * @param {() => void} sent
   */
  constructor(app, sent) {
    this.#app = app;
    this.#sent = sent;
    this.#tray = new Tray(app);
    this.#problem.after(this.#tray.element);
    this.#send.before(this.#tray.button);
  }

  get #place() {
    return `${this.#view.conversation.key} ${this.#view.thread ?? ""}`;
  }

  get #uploads() {
    return this.#app.uploads.at(this.#place);
  }

  focus() {
    if (!touch.matches) this.#field.focus();
  }

  draw() {
    const view = /** @type {ChatView} */ (this.#app.view);
    const { name, typing } = view.conversation;
    const closed = Boolean(
      view.thread && this.#app.unread.countOf(view.conversation, view.thread)?.closed,
    );
    this.#field.disabled = closed;
    const invitation = view.thread ? `Reply in ${view.thread}` : `Message ${name}`;
    this.#field.placeholder = closed ? "This thread is closed" : invitation;
    if (view !== this.#view) {
      this.#view = view;
      this.#field.value = this.#app.drafts.get(this.#place);
      this.#edited();
      this.focus();
    }
    this.#tray.draw(closed ? null : this.#place);
    this.#offerToSend();
    const now = performance.now();
    const busy = [...typing].filter(([, until]) => until > now).map(([nick]) => nick);
    const doing = busy.every((nick) => this.#app.agents.find(nick)) ? "working" : "typing";
    this.#status.textContent = busy.length
      ? `${busy.join(", ")} ${busy[1] ? "are" : "is"} ${doing}…`
      : "";
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (this.#choices.press(event, ["Enter", "Tab"])) return;
    if (event.key === "Escape") this.#choices.offer([]);
    if (event.key !== "Enter" || event.isComposing || event.shiftKey) return;
    const inCode = endsInCode(withFences(this.#beforeCaret(), this.#pastes));
    if ((inCode || touch.matches) && !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    this.#submit();
  }

  /** @param {ClipboardEvent} event */
  #pasted({ clipboardData }) {
    const text = (clipboardData?.getData("text/plain") ?? "").replace(/\r\n?/g, "\n");
    this.#pastes = [...new Set([text, ...this.#pastes])].slice(0, MAX_PASTES);
  }

  /**
   * What was typed stays until the command has worked.
   * @param {{name: string, argument: string}} command
   */
  async #command(command) {
    if (this.#isCommanding) return;
    const [place, typed] = [this.#place, this.#field.value];
    this.#isCommanding = true;
    try {
      await carryOut(this.#app, this.#view, command);
      this.#app.drafts.set(place, "");
      if (place !== this.#place || !this.#field.value.startsWith(typed)) return;
      this.#field.value = this.#field.value.slice(typed.length);
      this.#edited();
    } catch (error) {
      this.#problem.textContent = `Not sent. ${/** @type {Error} */ (error).message}`;
    } finally {
      this.#isCommanding = false;
    }
  }

  #submit() {
    const fenced = withFences(this.#field.value, this.#pastes);
    const text = fenced.replace(/^\s*\n/, "").trimEnd();
    if (!text && !this.#uploads.length) return;
    const command =
      commandIn(this.#field.value) && (commandIn(text) ?? commandIn(this.#field.value));
    if (command) {
      this.#command(command);
      return;
    }
    const failed = this.#uploads.find(({ error }) => error);
    if (failed) {
      this.#problem.textContent = `Not sent. Remove ${failed.name}, or try it again.`;
      return;
    }
    const { conversation, thread = null, from } = this.#view;
    const isFirst = from && !conversation.outline.shown(thread).length;
    this.#app.outbox.post(
      conversation.name,
      thread,
      unescaped(text),
      isFirst ? { [REPLY]: from } : {},
      this.#app.uploads.take(this.#place),
    );
    delete this.#view.from;
    this.#pastes = [];
    this.#field.value = "";
    this.#edited();
    this.#field.focus();
    this.#sent();
  }

  #edited() {
    const field = this.#field;
    this.#app.drafts.set(this.#place, field.value);
    this.#problem.textContent = "";
    this.#offerToSend();
    field.style.height = "auto";
    field.style.height = `${field.scrollHeight}px`;
    const typed = /(?<![\w@/.])@([\w-]*)$/.exec(this.#beforeCaret())?.[1];
    this.#choices.offer(typed === undefined ? [] : this.#mentions(typed));
  }

  #offerToSend() {
    const isEmpty = !this.#field.value.trim() && !this.#uploads.length;
    this.#send.disabled = isEmpty || this.#field.disabled;
  }

  #beforeCaret() {
    return this.#field.value.slice(0, this.#field.selectionStart);
  }

  /**
   * Those who would hear it, agents first.
   * @param {string} typed
   */
  #mentions(typed) {
    const { agents, session } = this.#app;
    const { isChannel, members, name } = this.#view.conversation;
    /** @param {string} nick */
    const fits = (nick) => nick !== session.nick && `-${fold(nick)}`.includes(`-${fold(typed)}`);
    /** @param {string} nick */
    const rank = (nick) => `${agents.find(nick) ? 0 : 1} ${nick}`;
    const nicks = (isChannel ? [...members] : [name])
      .filter(fits)
      .sort((a, b) => rank(a).localeCompare(rank(b)));
    return nicks.slice(0, MAX_CHOICES).map((nick) => ({
      content: [
        avatar(nick, Boolean(agents.find(nick))),
        nick,
        h("span.muted", {}, agents.find(nick)?.state),
      ],
      choose: () => {
        const caret = this.#field.selectionStart;
        this.#field.setRangeText(`${nick} `, caret - typed.length, caret, "end");
        this.#edited();
      },
    }));
  }
}
