// What a request changed in files, with Undo beside it; or what a task did, with its actions.

import { Fetched } from "../model/fetched.js";
import { filesIn, unpacked } from "../model/patch.js";
import { list } from "../model/rows.js";
import { Undo } from "../model/undo.js";
import { button, h, sync } from "./dom.js";
import { PatchView } from "./patch.js";
import { NamedRequest, changesOf, linkTo, notice } from "./review.js";
import { taskActions, taskAddress, taskPill } from "./task.js";

/** @typedef {import("../model/app.js").App} App */
/** @typedef {import("../model/rows.js").RequestRow} RequestRow */
/** @typedef {import("../model/records.js").Step} Step */

export class DiffPage {
  #app;
  #request;
  #patch;
  #tools = h(".tools");
  #remarks = h(".remarks");
  /** @type {Fetched<{patch: string, masked: boolean, step: Step | undefined}>} */
  #diff;
  /** @type {{subject: string, undo: Undo} | undefined} */
  #undoing;
  #shown = "";
  #changes = { files: 0, added: 0, removed: 0, commits: 0, undone: false };
  #looks = 0;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    this.#request = new NamedRequest(app);
    this.#diff = new Fetched(app.changed);
    this.#patch = new PatchView((source) => app.markdown.treeOf(source));
    this.element = h(".review.diff", {}, this.#tools, this.#remarks, this.#patch.element);
  }

  title() {
    const [task, { row }] = [this.#task, this.#request];
    return task ? `Diff of task ${task.number}` : row ? `Diff of request ${row.number}` : "Diff";
  }

  draw() {
    const [app, { row }, task] = [this.#app, this.#request, this.#task];
    const { agent = "", msgid = "" } = app.view ?? {};
    const edition = [app.work.loads, this.#looks, row?.state, { ...row?.changes, undone: null }];
    const diff =
      row === undefined ? undefined : this.#diff.of([agent, msgid], edition, () => this.#fetch());
    this.#show(diff?.patch ?? "");
    const undo = this.#undoOf(`${agent} ${msgid}`);
    const { files } = this.#changes;
    const state = [row, task, this.#changes, this.#patch.isFolded, row && undo.isBusy(row)];
    const isBusy = task && app.tasks.isBusy(task);
    sync(this.#tools, [{ key: "tools", state: [state, isBusy], build: () => this.#bar(undo) }]);
    const fault = diff?.step?.state === "failed" && diff.step.text;
    const lookAgain = () => {
      this.#looks += 1;
      app.changed();
    };
    sync(this.#remarks, [
      undo.reply && notice(undo.reply),
      !diff && notice(row ? this.#diff.problem || "Loading…" : this.#request.absence),
      diff?.masked && notice("A secret was taken out, so this is not exactly what changed."),
      files && fault && notice(`This lacks the request's last turn: ${fault}`),
      diff && !files && notice(`There is no diff here. ${diff.step?.text ?? ""}`),
      diff && !files && { key: "again", build: () => button("", lookAgain, "Look again") },
    ]);
    this.#patch.draw();
  }

  get #task() {
    const { view, tasks } = this.#app;
    return tasks.all.find(({ diff }) => diff && diff.msgid === view?.msgid);
  }

  async #fetch() {
    const { session, view } = this.#app;
    const request = { agent: view?.agent ?? "", msgid: view?.msgid ?? "" };
    const [parts, [step]] = await Promise.all([
      list(session, "DIFFS", request),
      list(session, "STEPS", { ...request, kind: "changes", last: 1 }, 1),
    ]);
    return { ...(await unpacked(parts)), step };
  }

  /** @param {string} patch */
  #show(patch) {
    if (patch === this.#shown) return;
    const files = filesIn(patch);
    const total = (/** @type {"added" | "removed"} */ kind) =>
      files.reduce((sum, file) => sum + file[kind], 0);
    const [added, removed] = [total("added"), total("removed")];
    this.#changes = { files: files.length, added, removed, commits: 0, undone: false };
    this.#shown = patch;
    this.#patch.show(files);
  }

  /** @param {string} subject */
  #undoOf(subject) {
    const { agents, changed } = this.#app;
    if (this.#undoing?.subject !== subject)
      this.#undoing = {
        subject,
        undo: new Undo(async (nick, text) => (await agents.command(nick, text)).text, changed),
      };
    return this.#undoing.undo;
  }

  /** @param {Undo} undo */
  #bar(undo) {
    const [app, { row }, task, patch] = [this.#app, this.#request, this.#task, this.#patch];
    const [{ files }, undone] = [this.#changes, Boolean(row?.changes?.undone)];
    const fold = () => {
      patch.foldAll(!patch.isFolded);
      app.changed();
    };
    /** The second click of a double one may land on the button that has replaced this. */
    const toggle = (/** @type {MouseEvent} */ { detail }) => row && detail < 2 && undo.toggle(row);
    const record = row && { page: "request", agent: row.agent, number: String(row.number) };
    return h(
      ".buttons",
      { tabindex: -1 },
      task && taskPill(task),
      h("strong.total", {}, files && changesOf({ ...this.#changes, undone })),
      files > 1 && button("", () => patch.showList(), "Files"),
      files > 1 && button("", fold, patch.isFolded ? "Unfold all" : "Fold all"),
      task ? linkTo(taskAddress(task), "Evidence") : record && linkTo(record, "Record"),
      task && taskActions(app, task),
      row?.may.includes("undo") &&
        h(
          "button",
          { type: "button", click: toggle, disabled: undo.isBusy(row) },
          undone ? "Put back" : "Undo",
        ),
    );
  }
}
