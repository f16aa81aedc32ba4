// A request's record: a row for each step, with its output on demand.

import { withoutThreadMark } from "../model/entry.js";
import { visible } from "../model/patch.js";
import { isOpen } from "../model/rows.js";
import { button, h, sync } from "./dom.js";
import { icon } from "./icons.js";
import { NamedRequest, changesOf, dotted, linkTo, notice, pill, spendingOf } from "./review.js";
import { capitalised, clock, day, duration } from "./wording.js";

/** @typedef {import("../model/app.js").App} App */
/** @typedef {import("../model/records.js").Step} Step */
/** @typedef {import("../model/rows.js").RequestRow} RequestRow */

const GLANCE_CHARACTERS = 120;
const FOLLOW_PIXELS = 40;
/** @type {Record<string, string>} */
const LABELS = { remark: "Said", steering: "Steered", spending: "Spent", changes: "Changed" };
/** @type {Record<string, Parameters<typeof icon>[0]>} */
const MARKS = { running: "spinner", done: "check", completed: "check", in_progress: "spinner" };

/**
 * What a working request is doing, in one line. It is empty if that is not known, or not ours to see.
 * @param {App} app @param {RequestRow} row
 */
export function currentStep(app, row) {
  const record = app.work.isCutOff(row) ? null : app.records.glance(row);
  if (!record?.isLoaded) return "";
  const step = record.running;
  if (!step) return "Thinking";
  const words = [labelOf(step), step.text.trim().split("\n")[0]].filter(Boolean).join(": ");
  return visible(words.slice(0, GLANCE_CHARACTERS));
}

export class RecordPage {
  #head = h("div");
  #steps = h("ol.steps", { "aria-label": "Steps" });
  element = h(".review", { tabindex: 0 }, h(".sheet", {}, this.#head, this.#steps));
  #app;
  #request;
  /** @type {import("../model/records.js").Record | null} */
  #record = null;
  /** The indexes of the steps that are unfolded. @type {Set<number>} */
  #unfolded = new Set();

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    this.#request = new NamedRequest(app);
  }

  title() {
    const { row } = this.#request;
    return row ? `Request ${row.number} to ${row.agent}` : "Request";
  }

  draw() {
    const [app, { row }, { element }] = [this.#app, this.#request, this];
    const record = row?.may.includes("show") ? app.records.open(row) : null;
    const below = element.scrollHeight - element.scrollTop - element.clientHeight;
    const follows = record === this.#record && element.scrollTop > 0 && below < FOLLOW_PIXELS;
    if (record !== this.#record) this.#unfolded.clear();
    this.#record = record;
    const steps = record?.steps ?? [];
    const isCutOff = Boolean(row && app.work.isCutOff(row));
    const earlier = () => record && app.records.earlier(record).catch(app.failed);
    sync(this.#head, [
      row
        ? { key: "head", state: [row, isCutOff], build: () => head(app, row, isCutOff) }
        : notice(this.#request.absence),
      row && !record && notice("Its steps are for the asker, and for owners who may read it."),
      record?.problem && notice(record.problem),
      record?.isLoaded && !steps.length && notice("It has no steps."),
      steps[0]?.index > 1 && {
        key: "earlier",
        state: record?.request,
        build: () => button(".earlier", earlier, "Show earlier steps"),
      },
    ]);
    sync(
      this.#steps,
      steps.map((reported) => {
        const isStale = isCutOff && reported.state === "running";
        const step = isStale ? { ...reported, state: /** @type {const} */ ("cut_off") } : reported;
        return { key: step.index, state: step, build: () => this.#step(step) };
      }),
    );
    if (follows) element.scrollTop = element.scrollHeight;
  }

  /** @param {Step} step */
  #step(step) {
    const { index, kind, state, text, output, characters } = step;
    const isProse = ["remark", "whisper", "steering", "undo", "omitted"].includes(kind);
    const gist =
      (step.spent && spendingOf(step.spent)) || (step.changes && changesOf(step.changes));
    const outcome = dotted(
      state === "done" ? kind === "approval" && "approved" : state.replace("_", " "),
      step.by && `by ${step.by}`,
      step.seconds >= 0.5 && duration(step.seconds),
      step.attempt > 1 && `attempt ${step.attempt}`,
    );
    const line = [
      icon(kind === "remark" ? "thread" : (MARKS[state] ?? "alert")),
      h("strong", { title: step.began_at ? clock(1000 * step.began_at) : null }, labelOf(step)),
      h("span.gist", {}, !isProse && !step.plan.length && (gist || h("code", {}, visible(text)))),
      h("span.outcome", {}, outcome),
    ];
    const attributes = { "data-state": state, "data-kind": kind, tabindex: -1 };
    if (isProse || step.plan.length || !(text || output)) {
      const body = step.plan.length ? plan(step) : text && h("p.prose", { dir: "auto" }, text);
      return h("li.step", attributes, h(".line", {}, line), body);
    }
    const more = h(".more");
    const isCut = characters > [...output].length;
    const fill = () =>
      more.replaceChildren(
        ...[
          text && h("pre", {}, visible(text)),
          output && h("pre.output", {}, visible(output.replaceAll("\r\n", "\n"))),
          isCut && h("p.muted", {}, `The head and tail of ${characters} characters.`),
        ].filter((part) => part instanceof Node),
      );
    const toggle = () => {
      const unfolds = !this.#unfolded.delete(index);
      if (unfolds) this.#unfolded.add(index);
      show(unfolds);
    };
    const opener = h("button.line", { type: "button", click: toggle }, line);
    const show = (/** @type {boolean} */ isUnfolded) => {
      opener.ariaExpanded = String(isUnfolded);
      more.hidden = !isUnfolded;
      if (isUnfolded) fill();
    };
    show(this.#unfolded.has(index));
    return h("li.step", attributes, opener, more);
  }
}

/** @param {Step} step */
const labelOf = ({ kind, tool }) => (kind === "tool" && tool) || LABELS[kind] || capitalised(kind);

/** @param {Step} step */
function plan(step) {
  const item = (/** @type {Step["plan"][0]} */ { text, progress }) =>
    h("li", {}, pill(progress === "completed" ? "done" : "", progress.replace("_", " ")), text);
  return h("ul.plan", {}, step.plan.map(item));
}

/** @param {App} app @param {RequestRow} row @param {boolean} isCutOff */
function head(app, row, isCutOff) {
  const { agent, number, msgid, target, state, changes, may } = row;
  const asked = 1000 * row.asked_at;
  const place = target?.startsWith("#") ? target : row.asker === app.session.nick ? agent : null;
  /** @type {(word: string, label: string) => HTMLElement | false} */
  const order = (word, label) =>
    may.includes(word) && button("", () => app.order(agent, `!${word} ${number}`), label);
  const facts = dotted(
    `${row.asker}${target?.startsWith("#") ? ` in ${target}` : ""}`,
    asked && `${day(asked)}, ${clock(asked)}`,
    !isOpen(state) && duration(row.seconds),
    row.spent.turns && spendingOf(row.spent),
    changes && changesOf(changes),
  );
  return h(
    "header.about",
    { tabindex: -1 },
    isCutOff ? pill("failed", "agent offline") : pill(state),
    row.text && h("h2", { dir: "auto" }, withoutThreadMark(row.text)),
    h("p.muted", {}, facts),
    row.detail && h("p.prose", {}, row.detail),
    h(
      ".buttons",
      {},
      changes?.files && may.includes("show") && linkTo({ page: "diff", agent, msgid }, "Diff"),
      place && row.kind !== "poll" && linkTo({ page: "chat", in: place, msgid }, "Go to message"),
      order("stop", "Stop"),
      order("retry", "Retry"),
    ),
  );
}
