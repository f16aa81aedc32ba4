// The panel of agents: what each is doing and has spent, and buttons to steer it.

import { avatar } from "./avatar.js";
import { button, h, sync } from "./dom.js";
import { icon, iconButton } from "./icons.js";
import { capitalised, compact, counted, dollars, elapsed } from "./wording.js";

const HOURS = 24;
const TASK_CHARACTERS = 160;

export class AgentsPanel {
  #app;
  #total = h("span.muted");
  #cards = h(".cards");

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

  #row(agent) {
    const app = this.#app;
    const [place, asked] = this.#request(agent);
    const lasted = agent.request && agent.since ? elapsed(agent.since) : "";
    const task = asked
      ? asked.text.slice(0, TASK_CHARACTERS).replace(/^@\S+\s+/, "")
      : capitalised(agent.task);
    const absent = absence(agent);
    const show = () => app.showMessage(place.name, asked.id).catch(app.failed);
    const build = () =>
      h(
        "section.agent",
        { "data-state": agent.state, "aria-label": agent.nick },
        h(
          "header",
          {},
          avatar(agent.nick, true),
          button(".name", () => app.show(app.chats.open(agent.nick)), agent.nick),
          h(
            "span.state",
            {},
            capitalised(agent.state === "asleep" ? agent.asleep : agent.state),
            lasted && ` · ${lasted}`,
          ),
        ),
        asked
          ? button(".task", show, h("span", {}, h("strong", {}, place.name), " ", task))
          : task && h("p.task", {}, task),
        absent && h("p.muted", {}, absent),
        (agent.state !== "offline" || agent.tokens > 0 || agent.cost > 0) && spending(agent),
        agent.state !== "offline" && buttons(app, agent),
      );
    return { key: agent.nick, state: [agent, task, lasted, absent], build };
  }

  // A daemon tells everyone only the number. The text is found where this account can read it.
  #request({ nick, request }) {
    for (const place of request ? this.#app.chats.all.values() : []) {
      const asked = place.outline.askedAs(nick, request);
      if (asked) return [place, asked];
    }
    return [];
  }
}

function absence({ state, lastSeen, open }) {
  if (state !== "offline" || !lastSeen) return "";
  return `Last seen ${elapsed(lastSeen)} ago${open ? ` · ${counted(open, "open request")}` : ""}`;
}

function spending({ state, tokens, cost, hours }) {
  const most = Math.max(1, ...hours);
  const bar = (_, hour) => {
    const used = hours[hour] ?? 0;
    const title = `${hour}:00 on its machine: ${compact(used)} tokens`;
    return h("span", { title, class: used ? "used" : null, style: { "--share": used / most } });
  };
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
    state !== "offline" &&
      h(
        ".chart",
        { role: "img", "aria-label": "Tokens in each hour of today" },
        Array.from({ length: HOURS }, bar),
      ),
  );
}

function buttons(app, { nick, request, asleep, queued }) {
  const order = (mark, label, command) =>
    button("", () => app.order(nick, command), icon(mark), label);
  return h(
    ".buttons",
    {},
    request && order("stop", "Stop", `!stop ${request}`),
    asleep ? order("sun", "Wake", "!wake") : order("moon", "Sleep", "!sleep"),
    queued > 0 && h("span.muted", {}, `${queued} queued`),
  );
}
