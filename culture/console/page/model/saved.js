// What this browser remembers between visits.

const PREFIX = "culture:";

export const recall = (name) => JSON.parse(localStorage.getItem(PREFIX + name));

export function remember(name, value) {
  if (value === null) localStorage.removeItem(PREFIX + name);
  else localStorage.setItem(PREFIX + name, JSON.stringify(value));
}

// Hears only of what another tab does.
export function whenChanged(name, act) {
  addEventListener("storage", ({ key }) => key === PREFIX + name && act());
}
