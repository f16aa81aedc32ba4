// One task: as an entry in a list, and as a page with its evidence.

import { Fetched } from "../model/fetched.js";
import { visible } from "../model/patch.js";
import { MAX_TEXT_CHARACTERS, keyOf, needsPerson } from "../model/tasks.js";
import { h, sync } from "./dom.js";
import { currentStep } from "./record.js";
import { changesOf, dotted, linkTo, notice, pill, spendingOf } from "./review.js";
import { capitalised, counted, duration } from "./wording.js";

/** @typedef {import("../model/app.js").App} App */
/** @typedef {import("../model/tasks.js").Task} Task */
/** @typedef {import("./dom.js").Child} Child */

/** @type {Record<string, string>} */
const PENDING = { drop: "being dropped", accept: "being accepted", reopen: "being reopened" };
/** @type {Record<string, string>} */
const CAUSES = {
  after: "It waits for an earlier task.",
  no_agent: "No agent can take it now.",
  check_failed: "The check failed.",
  conflict: "It conflicts with the branch.",
  changes_asked: "Its reviewer asked for changes.",
  crashed: "A crash cut it off.",
  timed_out: "It ran out of time.",
  error: "There was an error.",
  handed_over: "It goes to another agent.",
  reopened: "It was reopened.",
  question: "The agent has a question.",
  approval: "An approval was not given.",
  needs_person: "The agent needs a person.",
  dependency: "A task that it comes after is not done.",
  base_fails: "The check already fails without it.",
  setup_fails: "The setup failed.",
  repository: "The repository cannot be used.",
  stopped: "It was stopped.",
  no_change: "It changed nothing.",
  in_the_way: "It could not be accepted.",
};
// For these the detail is a model's words. Any other says the cause itself.
const QUOTING = ["question", "approval", "needs_person", "changes_asked"];
const WITH_RESULT = ["in_review", "ready", "accepted"];

/** @param {Task} task */
export const taskAddress = ({ server, number }) => ({ page: "task", server, number: `${number}` });

/** @param {Task} task */
export const taskPill = ({ state, pending }) =>
  pending ? pill("working", PENDING[pending] ?? pending) : pill(state);

/** @param {App} app @param {Task} task */
export function taskActions(app, task) {
  const allowed = ["accept", "retry", "stop", "drop"].filter((word) => task.may.includes(word));
  return allowed.map((action) => {
    // The second click of a double one may land on a button that has just taken this one's place.
    const click = (/** @type {MouseEvent} */ { detail }) =>
      detail < 2 && app.tasks.act(task, action).catch(app.failed);
    const attributes = { type: "button", click, disabled: app.tasks.isBusy(task) };
    return h(action === "accept" ? "button.primary" : "button", attributes, capitalised(action));
  });
}

/** A row for `sync`, with all that can be done to the task. @param {App} app @param {Task} task */
export function taskEntry(app, task) {
  const [step, key] = [stepOf(app, task), keyOf(task)];
  const build = () =>
    h(
      "article.task",
      { "aria-label": `Task ${key}`, tabindex: -1 },
      h("header", {}, linkTo(taskAddress(task), task.title || "Task", ".subject"), taskPill(task)),
      h("p.muted", {}, dotted(key, task.repository.split("/").at(-1), task.agent ?? task.to)),
      WITH_RESULT.includes(task.state) && findings(task),
      why(task),
      step && h("code.doing", {}, step),
      h(".buttons", {}, taskActions(app, task), diffLink(task)),
      needsPerson(task) && answerForm(app, task),
    );
  return { key: `task ${key}`, state: [task, step, app.tasks.isBusy(task)], build };
}

export class TaskPage {
  #sheet = h(".sheet");
  element = h(".review", { tabindex: 0 }, this.#sheet);
  #app;
  /** @type {Fetched<Task[]>} */
  #found;
  /** @type {Fetched<import("../model/tasks.js").Note[]>} */
  #notes;
  #answers = 0;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    this.#found = new Fetched(app.changed);
    this.#notes = new Fetched(app.changed);
  }

  title() {
    return `Task ${this.#app.view?.number ?? ""}`;
  }

  draw() {
    const app = this.#app;
    const { tasks, work } = app;
    const name = { server: app.view?.server ?? "", number: app.view?.number ?? "" };
    const found = this.#found.of(name, work.loads, () => tasks.fetch(name));
    const task = tasks.find(found?.[0] ?? name);
    if (!task) {
      const absence = this.#found.problem || (found ? "There is no such task." : "Loading…");
      return sync(this.#sheet, [notice(absence)]);
    }
    const edition = [work.loads, task.changed_at, this.#answers];
    const notes = this.#notes.of(name, edition, () => tasks.notes(task)) ?? [];
    const [step, isBusy] = [stepOf(app, task), tasks.isBusy(task)];
    const answered = () => (this.#answers += 1);
    sync(this.#sheet, [
      { key: "head", state: [task, step, isBusy], build: () => head(app, task, step) },
      { key: "evidence", state: task, build: () => evidence(task) },
      ...notes
        .filter(({ text }, at) => text && (at || text !== task.title))
        .map(({ index, by, text }) => ({
          key: index,
          state: [by, text],
          build: () => h(".note", {}, h("strong", {}, by), h("p.prose", { dir: "auto" }, text)),
        })),
      this.#notes.problem && notice(this.#notes.problem),
      task.may.includes("answer") && {
        key: "answer",
        state: [name, isBusy],
        build: () => answerForm(app, task, answered) || h("div"),
      },
    ]);
  }
}

/** @param {App} app @param {Task} task */
function stepOf(app, { request, state }) {
  const isAtWork = request && ["working", "checking", "in_review"].includes(state);
  const row = isAtWork && app.work.requests.get(`${request.agent} ${request.msgid}`);
  if (!row) return "";
  return app.work.isCutOff(row)
    ? `${row.agent} is offline`
    : state === "checking"
      ? ""
      : currentStep(app, row);
}

/** @param {Task} task */
function why({ cause, detail }) {
  const words = [(!detail || QUOTING.includes(cause)) && CAUSES[cause], detail].filter(Boolean);
  return words.length > 0 && h("p.prose", { dir: "auto" }, words.join("\n"));
}

/** @param {Task} task */
const diffLink = ({ diff, evidence }) =>
  diff && evidence?.commit !== "" && linkTo({ page: "diff", ...diff }, "Diff");

/** The evidence in one line, with what deserves a second look marked. @param {Task} task */
function findings({ evidence, review }) {
  if (!evidence?.commit) return null;
  const { check, tests_deleted, tests_skipped, config_changed } = evidence;
  const outcome = check?.outcome ?? "unchecked";
  /** @type {(names: string[], noun: string, verb: string) => Child} */
  const flag = (names, noun, verb) =>
    names.length > 0 && pill("blocked", `${counted(names.length, noun)} ${verb}`);
  return h(
    "p.findings",
    {},
    changesOf(evidence.changes),
    outcome === "unchecked"
      ? pill("blocked", outcome)
      : pill(outcome === "passed" ? "done" : "failed", `check ${outcome.replace("_", " ")}`),
    flag(tests_deleted, "test", "deleted"),
    flag(tests_skipped, "test", "skipped"),
    flag(config_changed, "config file", "changed"),
    review && pill("", verdictOf(review)),
  );
}

/** @param {NonNullable<Task["review"]>} review */
const verdictOf = ({ verdict, by }) =>
  `${verdict === "accepted" ? "approved" : "sent back"} by ${by}`;

/** @param {App} app @param {Task} task @param {string} step */
function head(app, task, step) {
  const { request, channel, thread } = task;
  const record = request?.number && { agent: request.agent, number: String(request.number) };
  return h(
    "header.about",
    { tabindex: -1 },
    taskPill(task),
    h("h2", { dir: "auto" }, task.title || "Task"),
    why(task),
    step && h("code.doing", {}, step),
    h(
      ".buttons",
      {},
      taskActions(app, task),
      diffLink(task),
      record && linkTo({ page: "request", ...record }, "Latest steps"),
      linkTo({ page: "chat", in: channel, thread }, "Thread"),
    ),
  );
}

/** @param {Task} task */
function evidence(task) {
  const { evidence, review, server } = task;
  const check = evidence?.check;
  const code = (/** @type {string[]} */ lines = []) =>
    lines.some(Boolean) && h("pre", {}, visible(lines.join("\n").trimEnd()));
  const result =
    check &&
    check.outcome !== "unchecked" &&
    dotted(
      `${capitalised(check.outcome.replace("_", " "))} on ${check.commit.slice(0, 12)}`,
      duration(check.seconds),
      check.exit_code && `exit status ${check.exit_code}`,
    );
  const earlier = (/** @type {number} */ number) =>
    linkTo({ page: "task", server, number: String(number) }, `Task ${number}`);
  /** @type {[string, Child][]} */
  const fields = [
    [
      "Commit",
      evidence?.commit &&
        dotted(evidence.commit.slice(0, 12), evidence.base && `for ${evidence.base}`),
    ],
    ["Changes", evidence && changesOf(evidence.changes)],
    ["Check", result ? [result, code([check.command])] : evidence?.commit && "Unchecked"],
    ["Its output", code([check?.output ?? ""])],
    ["Tests deleted", code(evidence?.tests_deleted)],
    ["Tests skipped", code(evidence?.tests_skipped)],
    ["Config changed", code(evidence?.config_changed)],
    ["Review", review && [capitalised(verdictOf(review)), h("p.prose", {}, review.comment)]],
    ["Project", `${task.repository} on ${server}`],
    ["After", task.after.length > 0 && task.after.map(earlier)],
    ["Agents", task.agents.join(", ")],
    ["Attempts", String(task.attempts)],
    ["Spent", task.spent.turns && spendingOf(task.spent)],
  ];
  return h(
    "dl.evidence",
    {},
    fields.map(([label, value]) => value && [h("dt", {}, label), h("dd", {}, value)]),
  );
}

/** @param {App} app @param {Task} task @param {() => unknown} answered */
function answerForm(app, task, answered = () => {}) {
  if (!task.may.includes("answer")) return false;
  const { tasks } = app;
  const field = h("textarea", {
    rows: 2,
    required: true,
    maxlength: MAX_TEXT_CHARACTERS,
    readonly: tasks.isBusy(task),
    placeholder: "Your words go to the agent, and reopen the work.",
    input: ({ target }) => tasks.drafts.set(keyOf(task), target.value),
  });
  field.value = tasks.drafts.get(keyOf(task)) ?? "";
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    const sent = () => {
      field.value = tasks.drafts.get(keyOf(task)) ?? "";
      answered();
    };
    tasks.answer(task).then(sent, app.failed);
  };
  return h(
    "form.entry-form",
    { submit, tabindex: -1 },
    h("label", {}, "Answer", field),
    h(".buttons", {}, h("button", { disabled: tasks.isBusy(task) }, "Send answer")),
  );
}
