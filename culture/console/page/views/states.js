// A request's state, on the message that made it.

import { isOpen } from "../model/outline.js";
import { button, h } from "./dom.js";
import { icon } from "./icons.js";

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

export function requestChip(app, { agent, number, state }) {
  if (!STATES.has(state)) return null;
  const [mark, word] = STATES.get(state);
  const [label, command] = isOpen(state) ? ["Stop", "!stop"] : ["Retry", "!retry"];
  return h(
    "span.request",
    { "data-state": state },
    icon(mark),
    h("strong", {}, word),
    h("span", {}, agent),
    number && state !== "done" && button("", () => app.order(agent, `${command} ${number}`), label),
  );
}
