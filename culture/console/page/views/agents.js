// The panel of agents: what each is doing and has spent, and buttons to steer it.

import { placeOf } from "../model/rows.js";
import { avatar } from "./avatar.js";
import { button, h, sync } from "./dom.js";
import { icon, iconButton } from "./icons.js";
import { orderButton, recordLink, requestButton } from "./orders.js";
import { openStanding } from "./standing.js";
import { currentStep } from "./record.js";
import { capitalised, clock, compact, counted, day, dollars, elapsed } from "./wording.js";

/**
 * @typedef {import("../model/app.js").App} App
 * @typedef {import("../model/agents.js").Agent} Agent
 */

export class AgentsPanel {
  #app;
  #total = h("span.muted");
  #cards = h(".cards");

  /** @param {App} app @param {() => void} close */
  constructor(app, close) {
    this.#app = app;
    const header = h(
      "header",
      {},
      h("h2", {}, "Agents"),
      this.#total,
      iconButton("close", "Hide agents", close),
    );
    this.element = h("aside.agents", { "aria-label": "Agents" }, header, this.#cards);
  }

  draw() {
    const agents = this.#app.agents.all;
    const cost = agents.reduce((sum, agent) => sum + agent.cost, 0);
    this.#total.textContent = cost ? `${dollars(cost)} today` : "";
    const advice = [
      "There is no agent. ",
      h("code", {}, "culture agent join NAME"),
      " starts one.",
    ];
    const none = { key: "", build: () => h("p.muted", {}, advice) };
    sync(this.#cards, agents.length ? agents.map((agent) => this.#row(agent)) : [none]);
  }

  /** @param {Agent} agent */
  #row(agent) {
    const app = this.#app;
    const { nick, status } = agent;
    const request = status?.request
      ? [...app.work.requests.values()].findLast(
          (row) => row.agent === nick && row.number === status.request,
        )
      : undefined;
    const lasted = request?.began_at ? elapsed(1000 * request.began_at) : "";
    const step = request ? currentStep(app, request) : "";
    const trouble = troubleOf(app, agent);
    const title = agent.state === "asleep" && status ? status.summary : agent.state;
    const build = () =>
      h(
        "section.agent",
        { "data-state": agent.state, "aria-label": nick },
        h(
          "header",
          {},
          avatar(nick, true),
          button(".name", () => app.show(app.chats.open(nick)), nick),
          h("span.state", {}, capitalised(title), lasted && ` · ${lasted}`),
        ),
        request ? task(app, request) : agent.state === "working" && summary(agent),
        request && step && h("p.doing", {}, recordLink(request, step)),
        troubleLines(trouble),
        (agent.online || agent.tokens > 0 || agent.cost > 0) && spending(agent),
        agent.online && buttons(app, agent, request),
      );
    return { key: nick, state: [agent, request, lasted, step, trouble], build };
  }
}

/**
 * Why an agent cannot work, since or until when, and what helps. Null if nothing is wrong.
 * @param {App} app @param {Agent} agent
 */
export function troubleOf(app, { nick, server, state, status, lastSeen, open, unread }) {
  if (state === "offline") {
    const left = [open && counted(open, "open request"), unread && counted(unread, "new message")];
    const name = nick.startsWith(`${server}-`) ? nick.slice(server.length + 1) : nick;
    const seen = lastSeen ? `Last seen ${elapsed(lastSeen)} ago` : "It has never connected";
    const orLink = server === app.chats.network ? "" : `, or the link to ${server} is down`;
    return {
      reason: `Its daemon is not connected${orLink}.`,
      time: [seen, ...left].filter(Boolean).join(" · "),
      cure: `\`culture start ${name}\` on its machine starts it; \`culture agent logs ${name}\` says why it ended`,
    };
  }
  if (!status || !(status.problem || state === "broken" || state === "waiting")) return null;
  /** @param {string} word @param {number | null} seconds */
  const moment = (word, seconds) =>
    seconds && `${word} ${clock(1000 * seconds)}, ${day(1000 * seconds)}`;
  return {
    reason: `${capitalised(status.problem || status.summary).replace(/\.$/, "")}.`,
    time: moment("Until", status.until) || moment("Since", status.broken_since) || "",
    // An approval or a question has a card, which says what to do.
    cure: ["approval", "answer"].includes(status.reason) ? "" : status.cure,
  };
}

/** @param {ReturnType<typeof troubleOf>} trouble */
export function troubleLines(trouble) {
  if (!trouble) return null;
  const parts = capitalised(trouble.cure).split("`");
  const cure = parts.map((part, index) => (index % 2 ? h("code", {}, part) : part));
  return h(
    ".trouble",
    {},
    h("p", {}, trouble.reason),
    trouble.time && h("p.muted", {}, trouble.time),
    trouble.cure && h("p.muted", {}, cure, "."),
  );
}

/** @param {Agent} agent */
const summary = ({ status }) => h("p.task", {}, capitalised(status?.summary ?? ""));

/** @param {App} app @param {import("../model/rows.js").RequestRow} request */
function task(app, request) {
  const { text, msgid, number } = request;
  const place = placeOf(request);
  if (!(place && msgid && text)) return h("p.task", {}, `Request ${number}`);
  const show = () => app.showMessage(place, msgid).catch(app.failed);
  const words = text.replace(/^@\S+\s+/, "");
  return button(".task", show, h("span", {}, h("strong", {}, place), " ", words));
}

/** @param {Agent} agent */
function spending({ tokens, cost, hours }) {
  const most = Math.max(1, ...hours);
  const bars = hours.map((used, index) => {
    const title = `${hours.length - 1 - index} h ago: ${compact(used)} tokens`;
    return h("span", { title, class: used ? "used" : null, style: { "--share": used / most } });
  });
  return h(
    ".spending",
    {},
    h(
      "p",
      {},
      h("strong", {}, compact(tokens)),
      " tokens",
      cost > 0 && [h("br"), h("strong", {}, dollars(cost))],
      " today",
    ),
    h(".chart", { role: "img", "aria-label": "Tokens in each of the last 24 hours" }, bars),
  );
}

/** @param {App} app @param {Agent} agent @param {import("../model/rows.js").RequestRow} [request] */
function buttons(app, { nick, state, status, mayCommand }, request) {
  const all = [
    request?.may.includes("stop") && requestButton(app, request),
    mayCommand && state === "broken" && orderButton(app, nick, "!reset", "Try again"),
    mayCommand &&
      (state === "asleep"
        ? orderButton(app, nick, "!wake", icon("sun"), "Wake")
        : orderButton(app, nick, "!sleep", icon("moon"), "Sleep")),
    mayCommand && button("", () => openStanding(app, nick), icon("shield"), "Always allowed"),
    status && status.queued > 0 && h("span.muted", {}, `${status.queued} queued`),
  ].filter(Boolean);
  return all.length > 0 && h(".buttons", {}, all);
}
