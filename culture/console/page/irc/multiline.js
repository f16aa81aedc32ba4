// A text of any shape as the lines of one message, and back.

import { CONCAT, MULTILINE } from "./tags.js";

/** @typedef {import("./message.js").Message} Message */
/** @typedef {import("./message.js").Outgoing} Outgoing */

// Leaves room in 512 bytes for the longest source and target.
const PIECE_BYTES = 280;

/** @type {(target: string, text: string, tags: Message["tags"]) => Outgoing[]} */
export function linesFor(target, text, tags) {
  const pieces = text.split("\n").flatMap((line) => [...piecesOf(line)]);
  if (pieces.length === 1) return [{ tags, command: "PRIVMSG", params: [target, text] }];
  return [
    { tags, command: "BATCH", params: ["+m", MULTILINE, target] },
    ...pieces.map(({ piece, continues }) => ({
      tags: { batch: "m", ...(continues && { [CONCAT]: "" }) },
      command: "PRIVMSG",
      params: [target, piece],
    })),
    { command: "BATCH", params: ["-m"] },
  ];
}

/** @type {(opening: Message, lines: Message[]) => Message} */
export function joined(opening, lines) {
  const text = lines.map((line, at) => (at && !(CONCAT in line.tags) ? "\n" : "") + line.params[1]);
  return { ...opening, command: lines[0].command, params: [opening.params[2], text.join("")] };
}

/**
 * Cut after a space where there is one, since some clients show each piece as a line.
 * @param {string} line
 */
function* piecesOf(line) {
  const encoder = new TextEncoder();
  const room = new Uint8Array(PIECE_BYTES);
  let start = 0;
  do {
    let piece = line.slice(start, start + PIECE_BYTES + 1);
    piece = piece.slice(0, encoder.encodeInto(piece, room).read);
    if (start + piece.length < line.length)
      piece = piece.slice(0, piece.lastIndexOf(" ") + 1) || piece;
    yield { piece, continues: start > 0 };
    start += piece.length;
  } while (start < line.length);
}
