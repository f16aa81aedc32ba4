// A request's state, on the message that made it.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { recordLink, requestButton } from "./orders.js";
import { currentStep } from "./record.js";

/**
 * @typedef {import("../model/app.js").App} App
 * @typedef {import("../model/rows.js").RequestRow} RequestRow
 */

const STATES = new Map([
  ["queued", ["clock", "Queued"]],
  ["working", ["spinner", "Working"]],
  ["waiting", ["clock", "Waiting"]],
  ["done", ["check", "Done"]],
  ["cancelled", ["stop", "Stopped"]],
  ["failed", ["alert", "Failed"]],
  ["interrupted", ["alert", "Interrupted"]],
  ["refused", ["alert", "Refused"]],
]);

/**
 * All that the chips of a message show, as state for `sync`.
 * @param {App} app @param {string} msgid
 */
export const chipsOf = (app, msgid) =>
  app.work.requestsOf(msgid).map((row) => ({
    row,
    online: app.work.agents.get(row.agent)?.online,
    step: currentStep(app, row),
  }));

/** @param {App} app @param {{row: RequestRow, online?: boolean, step: string}} chip */
export function requestChip(app, { row, online, step }) {
  const isCutOff = app.work.isCutOff(row);
  const [mark, word] = isCutOff ? ["alert", "Unfinished"] : (STATES.get(row.state) ?? []);
  const isAbsent = online === false && (isCutOff || row.state === "queued");
  const label = [
    icon(mark),
    h("strong", {}, word),
    h("span", {}, isAbsent ? `${row.agent} is offline` : row.agent),
    step ? h("span.doing", {}, step) : null,
  ];
  return h(
    "span.request",
    { "data-state": isCutOff ? "interrupted" : row.state, title: row.detail || null },
    row.may.includes("show") ? recordLink(row, ...label) : label,
    requestButton(app, row),
  );
}
