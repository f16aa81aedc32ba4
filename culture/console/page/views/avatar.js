// A coloured initial: round for a person, square for an agent.

import { h } from "./dom.js";

export function avatar(nick, isAgent) {
  const hue = [...nick].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 360, 7);
  const initial = nick.charAt(nick.indexOf("-") + 1).toUpperCase();
  const style = { "--hue": hue };
  return h("span.avatar", { class: isAgent ? "square" : null, style, "aria-hidden": "true" }, initial);
}
