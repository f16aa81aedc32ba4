// Going to any channel or person by name, or making a channel.

import { fold, isChannel } from "../irc/message.js";
import { Choices } from "./choices.js";
import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";

const MAX_CHOICES = 30;

export async function openSwitcher(app, typed = "") {
  const label = "Find a channel, an agent or a person";
  const field = h("input", {
    value: typed,
    placeholder: label,
    "aria-label": label,
    autocapitalize: "none",
  });
  const choices = new Choices(field, "places");
  const dialog = openDialog("Go to", h(".field", {}, icon("search"), field), choices.element);
  let listed = [];
  const offer = () => {
    const option = ({ name, note }) => ({
      content: [
        icon(isChannel(name) ? "channel" : app.agents.find(name) ? "agents" : "person"),
        name.replace(/^#/, ""),
        h("span.muted", {}, note),
      ],
      choose: () => {
        dialog.close();
        if (isChannel(name) && !app.chats.find(name)) app.join(name).catch(app.failed);
        else app.show(app.chats.open(name));
      },
    });
    choices.offer(places(app, listed, field.value.trim()).map(option));
  };
  field.addEventListener("input", offer);
  field.addEventListener("keydown", (event) => choices.press(event));
  field.setSelectionRange(typed.length, typed.length);
  offer();
  listed = await app.chats.listChannels().catch(() => []);
  offer();
}

// `#` leaves only channels, and `@` only the others.
function places({ chats, agents, session }, listed, typed) {
  const [, sign, words] = /^([#@]?)(.*)$/.exec(typed);
  const mine = [...chats.all.values()];
  const known = [
    ...mine.map(({ name, topic }) => ({ name, note: topic })),
    ...agents.all.map(({ nick, state }) => ({ name: nick, note: state })),
    ...listed.map(({ name, topic }) => ({ name, note: topic ? `Join · ${topic}` : "Join" })),
    ...mine.flatMap(({ members }) => [...members].map((name) => ({ name }))),
  ];
  const fresh = words.replace(/[\s,]+/g, "-");
  const prefix = session.nick.startsWith(`${chats.network}-`) ? `${chats.network}-` : "";
  const made = [
    { name: `#${fresh}`, note: "Make this channel" },
    sign === "@" && {
      name: fresh.includes("-") ? fresh : prefix + fresh,
      note: "Write to this name",
    },
  ];
  const found = new Map();
  const matching = known.filter(({ name }) => fold(name).includes(fold(fresh)));
  for (const place of [...matching, ...(fresh ? made.filter(Boolean) : [])]) {
    const isWanted =
      place.name !== session.nick && (!sign || isChannel(place.name) === (sign === "#"));
    if (isWanted && !found.has(fold(place.name))) found.set(fold(place.name), place);
  }
  return [...found.values()].slice(0, MAX_CHOICES);
}
