// The text of an action that waits for approval.

/**
 * All of the action, or null if it is not at hand. A row holds only as much as fits in a line;
 * the agent's notice ends with the whole of it, unless that took several messages.
 * @param {{action: string, characters: number}} row
 */
export function wholeAction({ action, characters }, notice = "") {
  // The daemon counts code points.
  if (Array.from(action).length >= characters) return action;
  const points = Array.from(notice);
  const ending = points.slice(-characters).join("");
  return points.length > characters && ending.startsWith(action) ? ending : null;
}
