// What this browser remembers between visits.

const PREFIX = "culture:";

/** @type {(name: string) => any} */
export const recall = (name) => JSON.parse(localStorage.getItem(PREFIX + name) ?? "null");

/** @type {(name: string, value: unknown) => void} */
export function remember(name, value) {
  if (value === null) localStorage.removeItem(PREFIX + name);
  else localStorage.setItem(PREFIX + name, JSON.stringify(value));
}

/**
 * Hears only of what another tab does.
 * @type {(name: string, act: () => void) => void}
 */
export function whenChanged(name, act) {
  addEventListener("storage", ({ key }) => key === PREFIX + name && act());
}
