// Names for threads.

import { Refused } from "../irc/connection.js";

const MAX_NAME = 32;
const MAX_TRIES = 50;
const NO_SUCH_THREAD = "404";
/** @type {Record<string, string>} Latin letters that are not another with an accent. */
const SPELLED = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ð: "d", þ: "th", ı: "i" };

/**
 * A thread's name has only a to z, digits and inner hyphens.
 * @param {string} text
 */
export const slug = (text, most = MAX_NAME) =>
  text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\p{M}'’]/gu, "")
    .replace(/\p{L}/gu, (letter) => SPELLED[letter] ?? letter)
    .replace(/[^a-z0-9]+/g, "-")
    .replace(/^-/, "")
    .slice(0, most)
    .replace(/-$/, "");

/** @param {string} text */
export function nameFrom(text) {
  const words = text.slice(0, 200).replace(/@\S+/g, "").trim().split(/\s+/);
  return slug(words.slice(0, 3).join(" ")) || "thread";
}

/**
 * The name, with a number after it if the channel has such a thread, open or closed.
 * @param {Pick<import("../irc/session.js").Session, "ask">} session
 * @param {string} channel
 * @param {string} wanted
 */
export async function freeName(session, channel, wanted) {
  for (let number = 1; number <= MAX_TRIES; number++) {
    const suffix = number > 1 ? `-${number}` : "";
    const name = slug(wanted, MAX_NAME - suffix.length) + suffix;
    try {
      await session.ask("THREAD", "READ", channel, name, "1");
    } catch (error) {
      if (error instanceof Refused && error.code === NO_SUCH_THREAD) return name;
      throw error;
    }
  }
  throw new Error("Too many threads have that name. Choose another.");
}
