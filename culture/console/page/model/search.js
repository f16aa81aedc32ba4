// Searching every conversation that one is in.

import { entriesOf } from "./entry.js";

/** @typedef {import("./entry.js").Entry & {place: string}} Hit */

/**
 * One page of hits, newest first, and where the next one starts if there is one.
 * @param {Pick<import("./app.js").App, "session" | "chats">} app
 * @param {string} words
 */
export async function search({ session, chats }, words, from = "*") {
  const reply = await session.ask("FIND", "*", from, words);
  const next = reply.find(({ command }) => command === "FINDEND")?.params[1];
  const hits = entriesOf(reply)
    .map((entry) => ({ ...entry, place: chats.placeOf(entry.nick, entry.target) }))
    .filter(
      ({ id, place, spoken }) =>
        spoken && !chats.find(place)?.outline.asides.some((each) => each.id === id),
    );
  return { hits: hits.reverse(), next: next === "*" ? undefined : next };
}
