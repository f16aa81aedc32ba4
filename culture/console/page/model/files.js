// The files of a message, and their links in its text. culture/protocol/files.py explains them.

import { FILES } from "../irc/tags.js";

/** @typedef {{id: string, name: string, size: number, type: string}} FileInfo */

export const MAX_PER_MESSAGE = 10;
// None of these can hold a script.
export const IMAGE_TYPES = ["image/gif", "image/jpeg", "image/png", "image/webp"];

const ID = /^[0-9a-f]{32}$/;
const LINK = /^https?:\/\/[^\s/]+\/files\/([0-9a-f]{32})(?:\/(\S*))?$/;

/** @param {any} value */
const isFile = (value) =>
  [value?.id, value?.name, value?.type].every((each) => typeof each === "string") &&
  ID.test(value.id) &&
  value.size >= 0;

/**
 * What cannot be read is left out.
 * @type {(tags: Record<string, string>) => FileInfo[]}
 */
export function filesIn(tags) {
  try {
    return FILES in tags ? JSON.parse(tags[FILES]).slice(0, MAX_PER_MESSAGE).filter(isFile) : [];
  } catch {
    return [];
  }
}

/**
 * An address with any other ending is not taken for the file's, or it could hide words.
 * @type {(address: string, files: FileInfo[]) => FileInfo | undefined}
 */
export function fileAt(address, files) {
  const [, id, name = ""] = LINK.exec(address) ?? [];
  try {
    return files.find(
      (file) => file.id === id && ["", file.name].includes(decodeURIComponent(name)),
    );
  } catch {
    return undefined;
  }
}

/**
 * After several lines the links get lines of their own, since the last may close a code fence.
 * @type {(text: string, links: string[]) => string}
 */
export const withLinks = (text, links) =>
  [text, ...links].filter(Boolean).join(text.includes("\n") ? "\n" : " ");

/**
 * The text without the links of `files` at its end.
 * @type {(text: string, files: FileInfo[]) => string}
 */
export function withoutLinks(text, files) {
  if (!files.length) return text;
  const words = text.trimEnd().split(/(\s+)/);
  while (fileAt(words.at(-1) ?? "", files)) words.splice(-2);
  return words.join("");
}
