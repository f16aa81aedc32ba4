// An agent's request for permission, as a card.

import { APPROVAL } from "../irc/tags.js";
import { wholeAction } from "../model/actions.js";
import { placeOf } from "../model/rows.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { actButton, messageButton, whoAsked } from "./orders.js";

/**
 * @typedef {import("../model/app.js").App} App
 * @typedef {import("../model/rows.js").ApprovalRow} ApprovalRow
 * @typedef {ReturnType<typeof approvalState>} Card
 */

const VERDICTS = new Map([
  ["open", ["shield", "Needs approval"]],
  ["approved", ["check", "Approved"]],
  ["denied", ["close", "Denied"]],
  ["expired", ["clock", "Denied: nobody answered in time"]],
]);

/**
 * The card for a notice that asks for approval, if the server knows of that approval.
 * @param {App} app
 * @param {{agent: boolean, notice: boolean, nick: string, text: string,
 *   tags: Record<string, string>}} entry
 */
export function approvalIn(app, { agent, notice, nick, text, tags }) {
  const row = agent && notice && app.work.approval(nick, tags[APPROVAL]);
  // An action that takes several messages stays text, so that none of it is hidden by a card.
  return row && text.includes(row.action) && wholeAction(row, text) !== null
    ? approvalState(app, row, text)
    : null;
}

/** All that a card shows, as state for `sync`. @param {App} app @param {ApprovalRow} row */
export function approvalState(app, row, notice = "") {
  const isOpen = row.verdict === "open";
  const minutes = Math.floor((row.expires_at - Date.now() / 1000) / 60);
  const left = minutes < 120 ? `${minutes} min` : `${Math.floor(minutes / 60)} h`;
  return {
    row,
    whole: wholeAction(row, notice),
    inPlace: Boolean(notice),
    isAbsent: isOpen && !app.work.agents.get(row.agent)?.online,
    left: isOpen && `${minutes < 1 ? "under a minute" : left} left`,
  };
}

/** @param {App} app @param {Card} card */
export function approvalCard(app, { row, whole, inPlace, isAbsent, left }) {
  const { agent, id, verdict } = row;
  const [mark, title] = isAbsent
    ? ["alert", `Cannot be answered: ${agent} is offline`]
    : (VERDICTS.get(verdict) ?? ["stop", "No longer asked for"]);
  const place = placeOf(row);
  // What cannot be read in full can only be denied.
  const may = row.may.filter((word) => !isAbsent && (whole !== null || word === "deny"));
  /** @param {string} word @param {string} selector @param {string} label */
  const answer = (word, selector, label) =>
    may.includes(word) && actButton(selector, () => app.order(agent, `!${word} ${id}`), label);
  const buttons = [
    answer("approve", ".primary", "Approve"),
    answer("deny", "", "Deny"),
    answer("always", ".quiet", "Always allow this"),
    !inPlace && place && messageButton(app, place, row.request, "Go to the message"),
  ].filter(Boolean);
  const where = place ? `Read all of it in ${place}` : `Send ${agent} !status to read all of it`;
  return h(
    "section.approval",
    { "data-verdict": isAbsent ? "withdrawn" : verdict, "aria-label": `Approval ${id}` },
    h("header", {}, icon(mark), h("strong", {}, title), !isAbsent && h("span.muted", {}, left)),
    !inPlace && h("p.muted", {}, `${agent}, for ${whoAsked(row)}`),
    h("pre", { dir: "ltr" }, whole ?? `${row.action}…`),
    whole === null &&
      h(
        "p.cut",
        {},
        `This is only the start of ${row.characters.toLocaleString()} characters. `,
        `${where}; !approve ${id} then allows it.`,
      ),
    verdict === "open" && !row.may.length && h("p.muted", {}, `An owner of ${agent} decides.`),
    buttons.length > 0 && h(".buttons", {}, buttons),
  );
}
