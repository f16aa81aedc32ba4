// Telling a person who looks elsewhere that something waits: the tab's title, and notifications.

import { recall, remember } from "../model/saved.js";
import { needsPerson } from "../model/tasks.js";
import { button } from "./dom.js";
import { counted } from "./wording.js";

/** @typedef {import("../model/app.js").App} App */

const SETTING = "notifications";
const HEADLINES = {
  approval: "needs an approval",
  question: "has a question",
  failure: "did not finish a request",
};

// Browsers offer them only to a page from localhost or over TLS.
const areOffered = () => isSecureContext && "Notification" in window;

export const notificationsAreOn = () =>
  areOffered() && Boolean(recall(SETTING)) && Notification.permission === "granted";

/** Such as "1 approval, 2 failures · ". @param {App} app */
export function titleNews({ inbox, tasks }) {
  const heldUp = tasks.all.filter((task) => task.may.length && needsPerson(task));
  const parts = [
    inbox.approvals.length && counted(inbox.approvals.length, "approval"),
    inbox.questions.length && counted(inbox.questions.length, "question"),
    inbox.failures && counted(inbox.failures, "failure"),
    heldUp.length && counted(heldUp.length, "task"),
    inbox.stuck.length && counted(inbox.stuck.length, "stuck agent"),
  ].filter(Boolean);
  return parts.length ? `${parts.join(", ")} · ` : "";
}

/**
 * A notification can show on a locked screen, so it has names and no text.
 * @param {App} app @param {import("../model/inbox.js").News} news
 */
export function notify(app, { kind, agent, asker }) {
  if (!notificationsAreOn() || (document.hasFocus() && app.absence.isAttentive)) return;
  // One with the same tag replaces the last, so a run of failures is one notification.
  const options = { body: asker ? `Asked by ${asker}` : "", tag: `${kind} ${agent}` };
  try {
    const shown = new Notification(`${agent} ${HEADLINES[kind]}`, options);
    shown.addEventListener("click", () => {
      window.focus();
      app.showDigest();
    });
  } catch {
    // Chrome on Android lets only a service worker make one.
    remember(SETTING, null);
    app.toast("This browser does not let the console show notifications.");
  }
}

/** @param {App} app */
export function notificationsButton(app) {
  const areOn = notificationsAreOn();
  const flip = async () => {
    if (!areOn && (await Notification.requestPermission()) !== "granted")
      app.toast("The browser blocks notifications from this page. Its site settings allow them.");
    remember(SETTING, areOn ? null : true);
    app.changed();
  };
  return areOffered() && button("", flip, `Turn notifications ${areOn ? "off" : "on"}`);
}
