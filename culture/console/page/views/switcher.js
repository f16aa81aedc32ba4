// Going to any channel or person by name, or making a channel.

import { fold, isChannel } from "../irc/message.js";
import { Choices } from "./choices.js";
import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";

/** @typedef {import("../model/app.js").App} App */
/** @typedef {{name: string, note?: string}} Place */

const MAX_CHOICES = 30;

/** @param {App} app */
export async function openSwitcher(app, typed = "") {
  const label = "Find a channel, an agent or a person";
  const field = h("input", {
    value: typed,
    placeholder: label,
    "aria-label": label,
    autocapitalize: "none",
  });
  const choices = new Choices(field, "places");
  const problem = h("p.note.muted", { role: "status" });
  const dialog = openDialog(
    "Go to",
    h(".field", {}, icon("search"), field),
    choices.element,
    problem,
  );
  /** @type {{name: string, topic: string}[]} */
  let listed = [];
  /** @param {Place} place */
  const option = ({ name, note }) => ({
    content: [
      icon(isChannel(name) ? "channel" : app.agents.find(name) ? "agents" : "person"),
      name.replace(/^#/, ""),
      h("span.muted", {}, note),
    ],
    // The box stays until the place is shown, or what is typed next would go to the last one.
    choose: () => {
      const isNew = isChannel(name) && !app.chats.find(name);
      (isNew ? app.join(name) : app.showPlace(name)).then(
        () => dialog.close(),
        (error) => (problem.textContent = error.message),
      );
    },
  });
  const offer = () => choices.offer(places(app, listed, field.value.trim()).map(option));
  field.addEventListener("input", () => {
    problem.textContent = "";
    offer();
  });
  field.addEventListener("keydown", (event) => choices.press(event));
  field.setSelectionRange(typed.length, typed.length);
  offer();
  listed = await app.chats.listChannels().catch(() => []);
  offer();
}

/**
 * `#` leaves only channels, and `@` only the others. A name that is not known here may be that of
 * someone offline, so without a `#` a new channel never comes first.
 * @param {App} app
 * @param {{name: string, topic: string}[]} listed
 * @param {string} typed
 */
function places({ chats, agents, session }, listed, typed) {
  const sign = /^[#@]/.exec(typed)?.[0] ?? "";
  const fresh = typed.slice(sign.length).replace(/[\s,]+/g, "-");
  const mine = [...chats.all.values()];
  /** @type {Place[]} */
  const known = [
    ...mine.map(({ name, topic }) => ({ name, note: topic })),
    ...agents.all.map(({ nick, state }) => ({ name: nick, note: state })),
    ...listed.map(({ name, topic }) => ({ name, note: topic ? `Join · ${topic}` : "Join" })),
    ...mine.flatMap(({ members }) => [...members].map((name) => ({ name }))),
  ];
  /** @param {Place} place */
  const isPerson = ({ name }) =>
    [fresh, `${chats.network}-${fresh}`].map(fold).includes(fold(name));
  const made = [
    ...(known.some(isPerson) ? [] : [{ name: fresh, note: "Write to this person" }]),
    { name: `#${fresh}`, note: "Make this channel" },
  ];
  const matching = known.filter(({ name }) => fold(name).includes(fold(fresh)));
  /** @type {Map<string, Place>} */
  const found = new Map();
  for (const place of [...known.filter(isPerson), ...matching, ...(fresh ? made : [])]) {
    const isOffered = place.name !== session.nick || isPerson(place);
    const isWanted = isOffered && (!sign || isChannel(place.name) === (sign === "#"));
    if (isWanted && !found.has(fold(place.name))) found.set(fold(place.name), place);
  }
  return [...found.values()].slice(0, MAX_CHOICES);
}
