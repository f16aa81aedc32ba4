// What happened while one was away: what needs a person, then each agent's requests.

import { isOpen } from "../model/outline.js";
import { digestOf } from "../model/work.js";
import { approvalCard } from "./approval.js";
import { avatar } from "./avatar.js";
import { button, h, sync } from "./dom.js";
import { capitalised, clock, compact, counted, day, dollars, duration } from "./wording.js";

const DIGEST_MS = 12 * 3600_000;

export class Digest {
  #opened = 0;
  #app;
  #view = null;
  // By nick: its digest, or a sentence that says why there is none.
  #replies = new Map();
  #sections = h(".sections");
  element = h(".digest", { tabindex: 0 }, this.#sections);

  constructor(app) {
    this.#app = app;
  }

  title() {
    return "Digest";
  }

  draw() {
    const app = this.#app;
    if (app.view !== this.#view)
      [this.#view, this.#replies, this.#opened] = [app.view, new Map(), Date.now()];
    const since = Number(app.view.since) || this.#opened - DIGEST_MS;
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
    if (!replies.has(nick) && app.session.connection) {
      replies.set(nick, "Asking…");
      const keep = (digest) => replies.set(nick, digest) && app.changed();
      digestOf(app.session, nick, since).then(keep, ({ message }) => keep(message));
    }
    const digest = replies.get(nick) ?? "You are not connected.";
    return { key: nick, state: [state, digest], build: () => report(nick, state, digest) };
  }
}

function report(nick, state, digest) {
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
    typeof digest === "string" ? h("p", {}, digest) : requests(digest, state === "offline"),
  );
}

function requests({ groups, spent }, offline) {
  const counts = groups.map(
    ({ title, count, rows }) => `${Math.max(count, rows.length)} ${title.toLowerCase()}`,
  );
  const total = spent?.turns > 0 && [
    counted(spent.turns, "turn"),
    `${compact(spent.input_tokens + spent.output_tokens)} tokens`,
    spent.cost > 0 && dollars(spent.cost),
  ];
  const group = ({ title, count, rows }) => [
    h("h4", {}, count > rows.length ? `${title} (and ${count - rows.length} earlier)` : title),
    ...rows.toReversed().map((row) => entry(row, offline)),
  ];
  const summary = counts.join(", ") || "No requests";
  return [
    h("p", {}, summary, total && h("span.muted", {}, ` · ${joined(total, ", ")}`)),
    ...groups.flatMap(group),
  ];
}

function entry(row, offline) {
  const { number, asker, target, text, answer_text: answer, denied, seconds, spent } = row;
  // What a dead agent last reported is no longer true.
  const isCutOff = offline && isOpen(row.state) && row.state !== "queued";
  const why = row.detail || row.reason.replaceAll("_", " ");
  const state = why ? `${row.state}${row.state === "waiting" ? " for" : ":"} ${why}` : row.state;
  const facts = [
    `${asker || "a poll"} in ${target?.startsWith("#") ? target : "private"}`,
    isCutOff ? "unfinished: the agent is offline" : state !== "done" && state,
    denied > 0 && `${counted(denied, "action")} denied`,
    seconds > 0 && duration(seconds),
    spent.cost > 0 && dollars(spent.cost),
  ];
  return h(
    ".entry",
    { "data-outcome": isCutOff ? "interrupted" : row.state },
    h("p", {}, text?.replace(/^@\S+ /, "") ?? `Request ${number}`),
    answer && h("p.muted", {}, `“${answer}”`),
    h("p.muted", {}, joined(facts, " · ")),
  );
}

const joined = (parts, joint) => parts.filter(Boolean).join(joint);
