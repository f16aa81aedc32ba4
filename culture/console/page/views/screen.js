// The page as a whole: its panes, its shortcuts and its toasts.

import { AgentsPanel } from "./agents.js";
import { Composer } from "./composer.js";
import { DiffPage } from "./diff.js";
import { Digest } from "./digest.js";
import { button, h, sync } from "./dom.js";
import { Feed } from "./feed.js";
import { titleRow } from "./header.js";
import { iconButton } from "./icons.js";
import { RecordPage } from "./record.js";
import { notify, titleNews } from "./notifications.js";
import { openSearch } from "./search.js";
import { Sidebar } from "./sidebar.js";
import { openSwitcher } from "./switcher.js";
import { TaskPage } from "./task.js";
import { TasksPage } from "./tasks.js";

/** @typedef {import("../model/app.js").App} App */
/** @typedef {{element: HTMLElement, draw(): unknown}} Pane */
/** @typedef {Pane & {title(): any}} Page */

/**
 * The pane for each `view.page`.
 * @type {Record<string, new (app: App) => Page>}
 */
const PAGES = {
  digest: Digest,
  request: RecordPage,
  diff: DiffPage,
  tasks: TasksPage,
  task: TaskPage,
};

const TOAST_MS = 6000;
const MAX_TOASTS = 3;
// Above this width the agents are a column, and below it a drawer. It matches layout.css.
const wide = matchMedia("(min-width: 1100px)");

export class Screen {
  // These two are set by `mount`, since the app is made with its screen.
  #app = /** @type {App} */ ({});
  #panes =
    /** @type {{sidebar: Sidebar, feed: Feed, composer: Composer, agents: AgentsPanel}} */ ({});
  /** @type {App["view"]} */
  #view = null;
  /** @type {Map<string | undefined, Page>} */
  #pages = new Map();
  #frame = h(".frame");
  #main = h("main");
  #title = h(".titles");
  #offline = h(".offline", { role: "status" });
  #toasts = h(".toasts", { role: "status" });

  /**
   * @param {App} app
   * @param {() => unknown} logOut
   */
  mount(app, logOut) {
    this.#app = app;
    app.inbox.onNews = (news) => notify(app, news);
    const feed = new Feed(app);
    this.#panes = {
      sidebar: new Sidebar(app, logOut),
      feed,
      composer: new Composer(app, () => feed.toEnd()),
      agents: new AgentsPanel(app, () => this.#toggleAgents()),
    };
    this.#pages = new Map(Object.entries(PAGES).map(([name, Pane]) => [name, new Pane(app)]));
    const { sidebar, composer, agents } = this.#panes;
    const header = h(
      "header.bar",
      {},
      iconButton("menu", "Conversations", () => this.#openDrawer(sidebar), ".menu"),
      this.#title,
      iconButton("search", "Search", () => openSearch(app)),
      iconButton("agents", "Show or hide agents", () => this.#toggleAgents()),
    );
    this.#main = h(
      "main",
      {},
      header,
      this.#offline,
      feed.element,
      composer.element,
      [...this.#pages.values()].map(({ element }) => element),
    );
    const shade = h(".shade", { click: () => this.#openDrawer(null) });
    this.#frame = h(".frame", {}, sidebar.element, this.#main, agents.element, shade);
    document.body.replaceChildren(this.#frame, this.#toasts);
    addEventListener("keydown", (event) => this.#press(event));
    addEventListener("resize", () => wide.matches && this.#openDrawer(null));
    this.draw();
  }

  draw() {
    const { view, session } = this.#app;
    const { sidebar, feed, composer, agents } = this.#panes;
    if (view !== this.#view) this.#openDrawer(null);
    this.#view = view;
    feed.element.hidden = composer.element.hidden = !view?.conversation;
    const page = this.#pages.get(view?.page);
    for (const each of this.#pages.values()) each.element.hidden = each !== page;
    // The feed goes first, since drawing it marks it read.
    for (const pane of [feed, composer, page, agents])
      if (pane && !pane.element.hidden) pane.draw();
    const unread = sidebar.draw();
    sync(this.#title, [titleRow(this.#app, page?.title())]);
    const status = view
      ? "Reconnecting. What you write is sent when the server is back."
      : "Connecting…";
    this.#offline.textContent = session.connection ? "" : status;
    this.#frame.classList.toggle("has-unread", Boolean(unread));
    document.title = `${unread}${titleNews(this.#app)}${this.#title.querySelector("h1")?.textContent} · Culture`;
  }

  /** @param {string} page */
  has(page) {
    return Object.hasOwn(PAGES, page);
  }

  get address() {
    return location.hash;
  }

  /**
   * @param {string} hash
   * @param {boolean} replace
   */
  setAddress(hash, replace) {
    if (hash !== location.hash) history[replace ? "replaceState" : "pushState"](null, "", hash);
  }

  /**
   * @param {string} text
   * @param {import("../model/app.js").Action} [action] With one, it stays until it is answered.
   */
  toast(text, action) {
    /** @type {HTMLElement} */
    const toast = h(
      ".toast",
      { click: () => toast.remove() },
      h("span", {}, text),
      action && button(".primary", action.act, action.label),
      action && iconButton("close", "Dismiss"),
    );
    this.#toasts.append(toast);
    if (this.#toasts.children.length > MAX_TOASTS) this.#toasts.firstChild?.remove();
    if (!action) setTimeout(() => toast.remove(), TOAST_MS);
  }

  #toggleAgents() {
    const { agents } = this.#panes;
    if (wide.matches) this.#frame.classList.toggle("without-agents");
    else this.#openDrawer(agents.element.matches(".open") ? null : agents);
  }

  /** @param {Pane | null} pane */
  #openDrawer(pane) {
    const { sidebar, agents } = this.#panes;
    for (const each of [sidebar, agents]) each.element.classList.toggle("open", each === pane);
    this.#main.inert = Boolean(pane);
    pane?.element.querySelector("button")?.focus();
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const { key, altKey, ctrlKey, metaKey } = event;
    const isTyping = event.target instanceof Element && event.target.matches("input, textarea");
    if (key === "Escape") {
      if (document.querySelector("dialog")) return;
      this.#openDrawer(null);
      this.#panes.composer.focus();
    } else if ((ctrlKey || metaKey) && key === "k") {
      openSwitcher(this.#app);
    } else if (key === "/" && (ctrlKey || metaKey || !isTyping)) {
      openSearch(this.#app);
    } else if (altKey && (key === "ArrowUp" || key === "ArrowDown")) {
      this.#panes.sidebar.step(key === "ArrowUp" ? -1 : 1);
    } else {
      return;
    }
    event.preventDefault();
  }
}
