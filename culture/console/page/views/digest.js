// The morning's inbox: what waits for this person, then each agent's requests. It is live.

import { agentOf } from "../model/agents.js";
import { withoutThreadMark } from "../model/entry.js";
import { Night } from "../model/night.js";
import { placeOf } from "../model/rows.js";
import { needsPerson } from "../model/tasks.js";
import { keyOf } from "../model/work.js";
import { troubleLines, troubleOf } from "./agents.js";
import { approvalCard, approvalState } from "./approval.js";
import { avatar } from "./avatar.js";
import { button, h, sync } from "./dom.js";
import { notificationsAreOn, notificationsButton } from "./notifications.js";
import { messageButton, orderButton, recordLink, requestButton, whoAsked } from "./orders.js";
import { questionCard, questionState } from "./question.js";
import { currentStep } from "./record.js";
import { taskEntry } from "./task.js";
import { capitalised, clock, compact, counted, day, dollars, duration } from "./wording.js";

/**
 * @typedef {import("../model/app.js").App} App
 * @typedef {import("../model/agents.js").Agent} Agent
 * @typedef {import("../model/rows.js").RequestRow} RequestRow
 * @typedef {import("./dom.js").Row} Row
 */

const DIGEST_MS = 12 * 3600_000;

export class Digest {
  #app;
  /** @type {{view: App["view"], since: number, night: Night} | null} */
  #shown = null;
  #top = h(".part");
  #waiting = h("section.part.waiting", { "aria-label": "Waiting for you" });
  #reports = h(".part");
  /** By nick. Each is kept, so that its entries change one by one. @type {Map<string, HTMLElement>} */
  #sections = new Map();
  element = h(
    ".digest",
    { tabindex: 0 },
    h(".sections", {}, this.#top, this.#waiting, this.#reports),
  );

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
  }

  title() {
    return "Digest";
  }

  draw() {
    const app = this.#app;
    if (this.#shown?.view !== app.view) {
      const since = Number(app.view?.since) || Date.now() - DIGEST_MS;
      this.#shown?.night.close();
      const night = new Night(app.session, app.work, since, app.changed);
      this.#shown = { view: app.view, since, night };
    }
    const { since, night } = this.#shown;
    if (app.absence.isAttentive) app.inbox.markSeen();
    sync(this.#top, [this.#header(since)]);
    const waiting = this.#waitingRows();
    sync(this.#waiting, [
      heading("Waiting for you"),
      ...waiting,
      !waiting.length && { key: "none", build: () => h("p.muted", {}, "Nothing waits for you.") },
    ]);
    const agents = app.agents.all;
    sync(this.#reports, [
      agents.length > 0 && heading("What the agents did"),
      ...agents.map((agent) => this.#report(agent, night)),
    ]);
  }

  /** @param {number} since @returns {Row} */
  #header(since) {
    const app = this.#app;
    const date = day(since).replace(/^(To|Yester)day$/, (word) => word.toLowerCase());
    const title = `Since ${date}, ${clock(since)}`;
    const unread = [...app.chats.all.values()]
      .map((each) => ({ name: each.name, count: app.unread.tally(each).count }))
      .filter(({ count }) => count);
    const build = () => {
      const links = unread.map(({ name, count }) =>
        button("", () => app.show(app.chats.open(name)), name, h("span.badge", {}, `${count} new`)),
      );
      return h(
        "header",
        {},
        h("h2", {}, title),
        notificationsButton(app),
        h(".buttons", {}, links.length ? links : h("span.muted", {}, "Nothing is unread.")),
      );
    };
    return { key: "title", state: [title, unread, notificationsAreOn()], build };
  }

  /** @returns {Row[]} */
  #waitingRows() {
    const app = this.#app;
    const approvals = app.inbox.approvals.map((row) => {
      const state = approvalState(app, row);
      return { key: `${row.agent} ${row.id}`, state, build: () => approvalCard(app, state) };
    });
    const questions = app.inbox.questions.map(questionState).map((state) => ({
      key: state.question.msgid,
      state,
      build: () => questionCard(app, state),
    }));
    const stuck = app.inbox.stuck.map(agentOf).map((agent) => {
      const { nick, state } = agent;
      const trouble = troubleOf(app, agent);
      const build = () =>
        h(
          "section.report",
          { "aria-label": `${nick} is ${state}`, "data-state": state },
          agentHeader(agent),
          troubleLines(trouble),
          agent.online && h(".buttons", {}, orderButton(app, nick, "!reset", "Try again")),
        );
      return { key: nick, state: [state, trouble], build };
    });
    const tasks = app.tasks.all
      .filter((task) => task.may.length && (needsPerson(task) || task.may.includes("accept")))
      .sort((one, other) => Number(needsPerson(other)) - Number(needsPerson(one)))
      .map((task) => taskEntry(app, task));
    return [...approvals, ...questions, ...stuck, ...tasks];
  }

  /** @param {Agent} agent @param {Night} night @returns {Row} */
  #report(agent, night) {
    const { nick, state } = agent;
    const section =
      this.#sections.get(nick) ?? h("section.report", { "aria-label": `Digest of ${nick}` });
    this.#sections.set(nick, section);
    section.dataset.state = state;
    const digest = night.of(nick);
    const isRead = digest && !(digest instanceof Error);
    const [counts, total] = isRead ? totals(digest) : [digest?.message ?? "Reading…", ""];
    sync(section, [
      { key: "header", state, build: () => agentHeader(agent) },
      {
        key: "totals",
        state: [counts, total],
        build: () => h("p", {}, counts, total && h("span.muted", {}, ` · ${total}`)),
      },
      ...(isRead ? digest.groups.flatMap((group) => this.#group(agent, group)) : []),
    ]);
    return { key: nick, build: () => section };
  }

  /** @param {Agent} agent @param {import("../model/night.js").Group} group @returns {Row[]} */
  #group({ online }, { title, count, rows, more }) {
    const app = this.#app;
    const left = count - rows.length;
    const entries = rows.map((row) => {
      const step = currentStep(app, row);
      return { key: keyOf(row), state: [row, online, step], build: () => entry(app, row, step) };
    });
    const earlier = {
      key: `earlier ${title}`,
      state: [left, rows.length],
      build: () =>
        more
          ? button(".quiet.earlier", more, `Show more of ${left} earlier`)
          : h("p.muted", {}, `And ${left} earlier.`),
    };
    return [
      { key: `group ${title}`, build: () => h("h4", {}, title) },
      ...entries,
      ...(left > 0 ? [earlier] : []),
    ];
  }
}

/** @param {string} title @returns {Row} */
const heading = (title) => ({ key: title, build: () => h("h3", {}, title) });

/** @param {Agent} agent */
const agentHeader = ({ nick, state }) =>
  h(
    "header",
    {},
    avatar(nick, true),
    h("strong", {}, nick),
    h("span.state", {}, capitalised(state)),
  );

/** @param {Exclude<ReturnType<Night["of"]>, Error | null>} digest */
function totals({ groups, spent }) {
  const counts = groups.map(({ title, count }) => `${count} ${title.toLowerCase()}`);
  const total = spent?.turns
    ? [
        counted(spent.turns, "turn"),
        `${compact(spent.input_tokens + spent.output_tokens)} tokens`,
        spent.cost > 0 && dollars(spent.cost),
      ]
    : [];
  return [counts.join(", ") || "No requests", joined(total, ", ")];
}

/** @param {App} app @param {RequestRow} row @param {string} step */
function entry(app, row, step) {
  const { number, msgid, text, answer_text: answer, denied, seconds, spent, changes } = row;
  const isCutOff = app.work.isCutOff(row);
  const why = row.detail || row.reason.replaceAll("_", " ");
  const state = why ? `${row.state}${row.state === "waiting" ? " for" : ":"} ${why}` : row.state;
  const facts = [
    whoAsked(row),
    isCutOff ? "unfinished: the agent is offline" : state !== "done" && state,
    step,
    denied > 0 && `${counted(denied, "action")} denied`,
    Boolean(changes?.files) && `${counted(changes?.files ?? 0, "file")} changed`,
    seconds > 0 && duration(seconds),
    spent.cost > 0 && dollars(spent.cost),
  ];
  const place = placeOf(row);
  const words = text ? withoutThreadMark(text).replace(/^@\S+ /, "") : `Request ${number}`;
  return h(
    ".entry",
    { "data-outcome": isCutOff ? "interrupted" : row.state },
    h(
      "div",
      {},
      h("p", {}, place && msgid && text ? messageButton(app, place, msgid, words) : words),
      answer && h("p.muted.answer", {}, `“${withoutThreadMark(answer)}”`),
      h("p.muted", {}, joined(facts, " · ")),
    ),
    h(
      ".buttons",
      {},
      requestButton(app, row),
      row.may.includes("show") && recordLink(row, "Steps"),
    ),
  );
}

/** @param {(string | false)[]} parts @param {string} joint */
const joined = (parts, joint) => parts.filter(Boolean).join(joint);
