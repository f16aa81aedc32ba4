// Coloured initials: round for a person, square for an agent.

import { h } from "./dom.js";
import { capitalised } from "./wording.js";

export function avatar(nick, isAgent) {
  const hue = [...nick].reduce((sum, letter) => (sum * 131 + 47 * letter.charCodeAt(0)) % 359, 0);
  const initials = capitalised(nick.slice(nick.indexOf("-") + 1).slice(0, 2));
  const style = { "--hue": hue };
  return h(
    "span.avatar",
    { class: isAgent ? "square" : null, style, "aria-hidden": "true" },
    initials,
  );
}
