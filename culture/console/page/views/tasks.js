// The backlog: a form that adds a task, and the tasks, with those that wait for a person first.

import { withLinks } from "../model/files.js";
import { MAX_TEXT_CHARACTERS, isClosed, needsPerson, randomWord } from "../model/tasks.js";
import { linksOf } from "../model/uploads.js";
import { button, h, sync } from "./dom.js";
import { notice } from "./review.js";
import { taskEntry } from "./task.js";
import { Tray } from "./tray.js";

/** @typedef {import("../model/app.js").App} App */
/** @typedef {import("../model/tasks.js").Task} Task */

// No conversation has this key, since none has a name that begins with a space.
const DRAFT = " task";
const PER_GROUP = 25;
/** A task is in the first that fits. @type {[string, (task: Task) => boolean][]} */
const GROUPS = [
  ["Needs you", needsPerson],
  ["Ready", ({ state }) => state === "ready"],
  ["In progress", (task) => task.state !== "queued" && !isClosed(task)],
  ["Queued", ({ state }) => state === "queued"],
  ["Closed", () => true],
];

export class TasksPage {
  #app;
  #tray;
  #text = h("textarea", { rows: 3, required: true, maxlength: MAX_TEXT_CHARACTERS });
  #taker = h("select", { required: true });
  #after = h("input", { pattern: "[0-9, ]*", title: "Numbers of tasks", placeholder: "Optional" });
  #add = h("button.primary", {}, "Add task");
  #form = h(
    "form.entry-form",
    { submit: (event) => this.#submit(event), input: () => (this.#key = randomWord()) },
    h("label", {}, "New task", this.#text),
    h(
      ".buttons",
      {},
      h("label.taker", {}, "For", this.#taker),
      h("label.after", {}, "After tasks", this.#after),
      this.#add,
    ),
  );
  #list = h(".backlog");
  element = h(".review", { tabindex: 0 }, h(".sheet", {}, this.#form, this.#list));
  // It changes only with the form, so sending again after a lost answer adds nothing.
  #key = randomWord();
  /** How many of each group are shown. @type {Map<string, number>} */
  #limits = new Map();

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    this.#tray = new Tray(app);
    this.#text.parentElement?.after(this.#tray.element);
    this.#add.before(this.#tray.button);
  }

  title() {
    return "Tasks";
  }

  draw() {
    const { all, isReadable } = this.#app.tasks;
    const takers = this.#takers(all);
    sync(
      this.#taker,
      [...takers].map(([value, label]) => ({
        key: value,
        build: () => h("option", { value }, label),
      })),
    );
    this.#form.hidden = !isReadable || !takers.size;
    this.#tray.draw(DRAFT);
    const nothing = takers.size
      ? "There are no tasks. Each one is done in a checkout of its own, checked, and kept for you to accept."
      : "There are no tasks, and no agent of yours to give one to.";
    sync(this.#list, [
      isReadable === false && notice("Tasks are for owners."),
      isReadable && !all.length && notice(nothing),
      ...GROUPS.flatMap((group) => {
        const its = all.filter((task) => GROUPS.find(([, fits]) => fits(task)) === group);
        if (its.some(isClosed)) its.sort((one, other) => other.changed_at - one.changed_at);
        return this.#group(group[0], its);
      }),
    ]);
  }

  /** The fields that name each agent and each known project, as JSON. @param {Task[]} tasks */
  #takers(tasks) {
    const agents = [...this.#app.work.agents.values()].filter(({ may }) => may.includes("command"));
    const takers = new Map(agents.map(({ agent }) => [JSON.stringify({ to: agent }), agent]));
    for (const { server, repository } of tasks) {
      const project = `${repository.split("/").at(-1)} on ${server}`;
      takers.set(JSON.stringify({ server, repository }), `Any agent of ${project}`);
    }
    return takers;
  }

  /** @param {string} title @param {Task[]} tasks */
  #group(title, tasks) {
    const limit = this.#limits.get(title) ?? PER_GROUP;
    const more = () => {
      this.#limits.set(title, limit + PER_GROUP);
      this.#app.changed();
    };
    const heading = () => h("h2", {}, title, h("span.badge", {}, String(tasks.length)));
    return [
      tasks.length > 0 && { key: title, state: tasks.length, build: heading },
      ...tasks.slice(0, limit).map((task) => taskEntry(this.#app, task)),
      tasks.length > limit && {
        key: `more ${title}`,
        state: limit,
        build: () => button("", more, "Show more"),
      },
    ];
  }

  /** @param {Event} event */
  async #submit(event) {
    event.preventDefault();
    const after = (this.#after.value.match(/\d+/g) ?? []).map(Number);
    this.#add.disabled = this.#text.readOnly = true;
    const { tasks, uploads } = this.#app;
    try {
      const fields = { ...JSON.parse(this.#taker.value), after, key: this.#key };
      const files = uploads.at(DRAFT);
      await Promise.all(files.map(({ ended }) => ended));
      const { number } = await tasks.add(withLinks(this.#text.value, linksOf(files)), fields);
      for (const file of files) uploads.remove(DRAFT, file);
      this.#text.value = this.#after.value = "";
      this.#text.focus();
      this.#app.toast(`Added task ${number}.`);
    } catch (error) {
      this.#app.failed(/** @type {Error} */ (error));
    }
    this.#add.disabled = this.#text.readOnly = false;
  }
}
