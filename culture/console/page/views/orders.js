// Buttons that act on an agent's work, and links to that work.

import { hashOf } from "../model/address.js";
import { button, h } from "./dom.js";

/** @typedef {import("../model/app.js").App} App */

/**
 * It ignores the second half of a double click, which may have been meant for a button that was
 * in this place a moment ago.
 * @param {string} selector @param {() => unknown} act @param {(Node | string)[]} label
 */
export const actButton = (selector, act, ...label) =>
  button(selector, (/** @type {any} */ event) => event.detail > 1 || act(), ...label);

/**
 * @param {App} app @param {string} nick @param {string} command @param {(Node | string)[]} label
 */
export const orderButton = (app, nick, command, ...label) =>
  actButton("", () => app.order(nick, command), ...label);

/**
 * Stop or Retry, if this person may, and the agent is there to hear it.
 * @param {App} app @param {import("../model/rows.js").RequestRow} row
 */
export function requestButton(app, { agent, number, may }) {
  if (!app.work.agents.get(agent)?.online) return null;
  if (may.includes("stop")) return orderButton(app, agent, `!stop ${number}`, "Stop");
  return may.includes("retry") ? orderButton(app, agent, `!retry ${number}`, "Retry") : null;
}

/**
 * @param {{agent: string, number: number}} request @param {(Node | string | false | null)[]} label
 */
export const recordLink = ({ agent, number }, ...label) =>
  h("a.record-link", { href: hashOf({ page: "request", agent, number: `${number}` }) }, ...label);

/**
 * @param {App} app @param {string} place @param {string} msgid @param {(Node | string)[]} label
 */
export const messageButton = (app, place, msgid, ...label) =>
  button(".to-message", () => app.showMessage(place, msgid).catch(app.failed), ...label);

/** Such as "spark-bob in #general". @param {{asker: string | null, target: string | null}} row */
export const whoAsked = ({ asker, target }) =>
  `${asker || "a poll"} in ${target?.startsWith("#") ? target : "private"}`;
