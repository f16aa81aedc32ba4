// Light or dark: the system's choice, unless the other was chosen here.

import { recall, remember } from "../model/saved.js";

export function applyTheme() {
  document.documentElement.style.colorScheme = recall("theme") ?? "";
}

export function switchTheme() {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  remember("theme", recall("theme") === other ? null : other);
  applyTheme();
}
