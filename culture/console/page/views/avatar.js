// Coloured initials: round for a person, square for an agent.

import { h } from "./dom.js";
import { capitalised } from "./wording.js";

// Names that differ by a letter get hues that are far apart.
const GOLDEN_ANGLE = 137.508;

/** @type {(nick: string, isAgent?: boolean) => HTMLElement} */
export function avatar(nick, isAgent) {
  const number = [...nick].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 9973, 0);
  const style = { "--hue": (number * GOLDEN_ANGLE) % 360 };
  const initials = capitalised(nick.slice(nick.lastIndexOf("-") + 1).slice(0, 2));
  return h("span.avatar", { class: isAgent && "square", style, "aria-hidden": "true" }, initials);
}
