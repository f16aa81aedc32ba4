// What the pages of a record, a diff and a task have in common.

import { hashOf } from "../model/address.js";
import { Fetched } from "../model/fetched.js";
import { h } from "./dom.js";
import { compact, counted, dollars } from "./wording.js";

/** @typedef {import("../model/app.js").App} App */
/** @typedef {import("../model/rows.js").RequestRow} RequestRow */

/** @type {Record<string, string>} */
const TONES = {
  working: "busy",
  checking: "busy",
  in_review: "busy",
  waiting: "warn",
  blocked: "warn",
  ready: "good",
  done: "good",
  accepted: "good",
  failed: "bad",
  interrupted: "bad",
  refused: "bad",
};

/** @param {string} state */
export const pill = (state, words = state.replace("_", " ")) =>
  h("span.pill", { "data-tone": TONES[state] }, words);

/** @type {(address: Parameters<typeof hashOf>[0], label: string, selector?: string) => HTMLElement} */
export const linkTo = (address, label, selector = ".jump") =>
  h(`a${selector}`, { href: hashOf(address) }, label);

/** @param {(string | false | 0 | null | undefined)[]} parts */
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");

/** @param {import("../model/rows.js").Changes} changes */
export const changesOf = ({ files, added, removed, commits, undone }) =>
  [
    files && `${counted(files, "file")}, +${added} −${removed}`,
    commits && counted(commits, "commit"),
    undone && "undone",
  ]
    .filter(Boolean)
    .join(", ") || "no change";

/** @param {import("../model/rows.js").Spent} spent */
export const spendingOf = ({ input_tokens, output_tokens, cost }) =>
  `${compact(input_tokens + output_tokens)} tokens${cost ? `, ${dollars(cost)}` : ""}`;

/** A row for `sync`. @param {string} text */
export const notice = (text) => ({
  key: `notice ${text}`,
  build: () => h("p.remark.muted", { role: "status" }, text),
});

// The request that the view names by its `agent`, and its `msgid` or its `number`.
export class NamedRequest {
  #app;
  /** @type {Fetched<RequestRow | null>} */
  #found;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    this.#found = new Fetched(app.changed);
  }

  /** Why there is no row. */
  get absence() {
    const { problem, value } = this.#found;
    return (
      problem || (value === null ? "There is no such request, or it is not kept." : "Loading…")
    );
  }

  get row() {
    const { view, work } = this.#app;
    const { agent = "", msgid, number = "" } = view ?? {};
    /** @type {import("../model/rows.js").Filters} */
    const name = msgid ? { agent, msgid } : { agent, number };
    const found = this.#found.of(name, work.loads, async () => {
      return (await work.fetch(name, 1))[0] ?? null;
    });
    return found && (work.requests.get(`${found.agent} ${found.msgid ?? found.number}`) ?? found);
  }
}
