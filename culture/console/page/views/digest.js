// What happened while one was away: what needs a person, then each daemon's own account.

import { approvalCard } from "./approval.js";
import { avatar } from "./avatar.js";
import { button, h, sync } from "./dom.js";
import { capitalised, clock, day } from "./wording.js";

const SUMMARY = /^(.+); \d+ polls?\. Spent (.+)\.$/;
const ENTRY = /^ +(\d+) (?:from )?(.+?) in (\S+)(?: "(.*)")? \((\w+)((?::| for) .*)?\)$/;

export class Digest {
  #app;
  #view = null;
  // By nick: the daemon's reply, or why there is none.
  #replies = new Map();
  #sections = h(".sections");
  element = h(".digest", { tabindex: 0 }, this.#sections);

  constructor(app) {
    this.#app = app;
  }

  draw() {
    const app = this.#app;
    if (app.view !== this.#view) [this.#view, this.#replies] = [app.view, new Map()];
    const since = app.view.digestSince;
    const conversations = [...app.chats.all.values()];
    const approvals = conversations.flatMap((each) => this.#approvals(each));
    const unread = conversations
      .map((each) => [each.name, app.unread.tally(each).count])
      .filter(([, n]) => n);
    const title = `Since ${day(since).replace(/^(To|Yester)day$/, (word) => word.toLowerCase())}, ${clock(since)}`;
    sync(this.#sections, [
      { key: "title", state: [title, unread], build: () => this.#title(title, unread) },
      approvals.length > 0 && { key: "needs", build: () => h("h3", {}, "Waiting for you") },
      ...approvals,
      app.agents.all.length > 0 && {
        key: "agents",
        build: () => h("h3", {}, "What the agents did"),
      },
      ...app.agents.all.map((agent) => this.#report(agent, since)),
    ]);
  }

  #title(title, unread) {
    const app = this.#app;
    const link = ([name, count]) =>
      button("", () => app.show(app.chats.open(name)), name, h("span.badge", {}, `${count} new`));
    const links = unread.length ? unread.map(link) : h("span.muted", {}, "Nothing is unread.");
    return h("header", {}, h("h2", {}, title), h(".buttons", {}, links));
  }

  #approvals(conversation) {
    const { outline, name } = conversation;
    return outline.openApprovals().map((entry) => ({
      key: entry.id,
      build: () =>
        h(
          "div",
          {},
          h("p.muted", {}, `${entry.nick} in ${name}, ${clock(entry.time)}`),
          approvalCard(this.#app, conversation, entry, outline.approvalOf(entry)),
        ),
    }));
  }

  #report({ nick, state }, since) {
    const [app, replies] = [this.#app, this.#replies];
    if (!replies.has(nick) && state !== "offline" && app.session.connection) {
      replies.set(nick, "Asking…");
      const minutes = Math.ceil((Date.now() - since) / 60_000);
      const keep = (text) => replies.set(nick, text) && app.changed();
      app.agents.command(nick, `!digest ${minutes}m`).then(keep, ({ message }) => keep(message));
    }
    const text =
      replies.get(nick) ?? "It cannot be asked now. On its machine, culture digest still tells.";
    return { key: nick, state: [state, text], build: () => report(nick, state, text) };
  }
}

// A line of a form that is not known here is shown as it is.
function report(nick, state, text) {
  const [first, ...lines] = text.split("\n");
  const [, counts, spent] = SUMMARY.exec(first) ?? [];
  const some = counts?.split(", ").filter((count) => !count.startsWith("0 "));
  const summary = some ? some.join(", ") || "No requests" : first;
  return h(
    "section.report",
    { "aria-label": `Digest of ${nick}`, "data-state": state },
    h(
      "header",
      {},
      avatar(nick, true),
      h("strong", {}, nick),
      h("span.state", {}, capitalised(state)),
    ),
    h("p", {}, summary, spent && h("span.muted", {}, ` · ${spent}`)),
    lines.map(line),
  );
}

function line(text) {
  const [matched, number, who, place, asked, state, why = ""] = ENTRY.exec(text) ?? [];
  if (!matched) return text.endsWith(":") ? h("h4", {}, text.slice(0, -1)) : h("p", {}, text);
  const ending = state === "done" ? "" : ` · ${state}${why}`;
  return h(
    ".entry",
    { "data-outcome": state },
    h("p", {}, asked?.replace(/^@\S+ /, "") ?? `Request ${number}`),
    h("p.muted", {}, `${who} in ${place}${ending}`),
  );
}
