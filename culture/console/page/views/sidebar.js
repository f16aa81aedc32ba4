// The list of conversations, with what is unread in each.

import { fold } from "../irc/message.js";
import { needsPerson } from "../model/tasks.js";
import { avatar } from "./avatar.js";
import { button, h, sync } from "./dom.js";
import { icon, iconButton } from "./icons.js";
import { openSwitcher } from "./switcher.js";
import { switchTheme } from "./theme.js";

/** @typedef {import("../model/app.js").App} App */
/** @typedef {import("../model/conversation.js").Conversation} Conversation */
/** @typedef {{count: number, urgent?: boolean}} Tally */

const RECENT_THREADS = 3;

export class Sidebar {
  #app;
  #network = h("strong");
  #places = h(".places");

  /**
   * @param {App} app
   * @param {() => void} logOut
   */
  constructor(app, logOut) {
    this.#app = app;
    const { account } = app.session.login;
    this.element = h(
      "nav.sidebar",
      { "aria-label": "Conversations" },
      h(
        "header",
        {},
        h("img", { src: "_console/icon.svg", alt: "", width: 26, height: 26 }),
        this.#network,
      ),
      button(".go", () => openSwitcher(app), icon("search"), "Go to…", h("kbd", {}, "Ctrl+K")),
      this.#places,
      h(
        "footer",
        {},
        avatar(account, false),
        h("span.name", {}, account),
        iconButton("theme", "Switch light and dark", switchTheme),
        iconButton("leave", "Log out", logOut),
      ),
    );
  }

  draw() {
    const app = this.#app;
    const all = [...app.chats.all.values()].sort((one, other) => one.key.localeCompare(other.key));
    /** @param {Conversation} each */
    const isListed = (each) => each.outline.messages.length || each === app.view?.conversation;
    const channels = all.filter(({ isChannel }) => isChannel);
    const direct = all.filter((each) => !each.isChannel && isListed(each));
    /** @type {(import("./dom.js").Row & {state?: any})[]} */
    const rows = [
      this.#digest(),
      ...this.#tasks(),
      this.#heading("Channels", "Join or make a channel", "#"),
      ...channels.flatMap((each) => [this.#place(each, null), ...this.#threads(each)]),
      this.#heading("Direct messages", "Write to someone", "@"),
      ...direct.map((each) => this.#place(each, null)),
    ];
    sync(this.#places, rows);
    this.#network.textContent = app.chats.network || "Culture";
    const tallies = rows.map(({ state }) => state?.tally).filter((tally) => tally?.count);
    const urgent = tallies
      .filter((tally) => tally.urgent)
      .reduce((sum, { count }) => sum + count, 0);
    return urgent ? `(${urgent}) ` : tallies.length ? "• " : "";
  }

  /**
   * Goes to the place above or below.
   * @param {number} direction
   */
  step(direction) {
    const places = /** @type {HTMLElement[]} */ ([...this.#places.querySelectorAll(".place")]);
    const at = places.findIndex((place) => place.ariaCurrent);
    places.at((at + direction) % places.length)?.click();
  }

  /** @type {(title: string, label: string, sign: string) => import("./dom.js").Row} */
  #heading(title, label, sign) {
    const add = () => iconButton("plus", label, () => openSwitcher(this.#app, sign));
    return { key: title, build: () => h(".heading", {}, h("h2", {}, title), add()) };
  }

  #tasks() {
    const app = this.#app;
    const count = app.tasks.all.filter(
      (task) => needsPerson(task) || task.state === "ready",
    ).length;
    const state = { current: ["tasks", "task"].includes(app.view?.page ?? ""), count };
    const show = () => app.go({ page: "tasks" });
    const build = () => row(state.current, show, icon("check"), "Tasks", { count, urgent: false });
    return app.tasks.isReadable ? [{ key: "tasks", state, build }] : [];
  }

  #digest() {
    const app = this.#app;
    const count = app.inbox.count;
    const state = { current: app.view?.page === "digest", waiting: count };
    const build = () =>
      row(state.current, () => app.showDigest(), icon("digest"), "Digest", { count, urgent: true });
    return { key: "digest", state, build };
  }

  /** @param {Conversation} conversation */
  #threads(conversation) {
    const { view, unread } = this.#app;
    const threads = unread.threadsOf(conversation);
    const recent = threads.filter(({ closed }) => !closed).slice(0, RECENT_THREADS);
    const names = threads
      .filter((each) => each.unread || recent.includes(each))
      .map(({ name }) => name);
    const shown = view?.conversation === conversation && view.thread;
    if (shown && !names.map(fold).includes(fold(shown))) names.push(shown);
    return names.map((name) => this.#place(conversation, name));
  }

  /**
   * @param {Conversation} conversation
   * @param {string | null} thread
   */
  #place(conversation, thread) {
    const app = this.#app;
    const { name, key, isChannel } = conversation;
    const state = {
      current:
        app.view?.conversation === conversation &&
        fold(app.view.thread ?? "") === fold(thread ?? ""),
      tally: app.unread.tally(conversation, thread),
      agent: Boolean(app.agents.find(name)),
    };
    const build = () => {
      const mark = isChannel ? icon(thread ? "twig" : "channel") : avatar(name, state.agent);
      const show = () => app.show(app.chats.find(name) ?? conversation, { thread });
      return row(state.current, show, mark, thread ?? name.replace(/^#/, ""), state.tally);
    };
    return { key: `${key} ${thread ?? ""}`, state, build };
  }
}

/** @type {(current: boolean, click: () => void, mark: Element, name: string, tally: Tally) => Element} */
function row(current, click, mark, name, { count, urgent }) {
  const badge = count > 99 ? "99+" : String(count);
  return h(
    "button.place",
    { type: "button", click, class: count ? "unread" : null, "aria-current": current && "page" },
    mark,
    h("span.name", {}, name),
    count > 0 && h("span.badge", { class: urgent ? "urgent" : null }, badge),
  );
}
