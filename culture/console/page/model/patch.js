// A request's diff: from the rows of DIFFS to bytes, and from git's patch to files and lines.

/** @typedef {{version: number, part: number, parts: number, data: string, masked: boolean}} Part */
/**
 * `before` and `after` are its numbers in the two versions. It has 0 for one that it is not in.
 * @typedef {object} Line
 * @property {"hunk" | "same" | "added" | "removed" | "remark"} kind
 * @property {string} text
 * @property {number} before
 * @property {number} after
 */
/**
 * @typedef {object} PatchedFile
 * @property {string} path
 * @property {string} oldPath
 * @property {"changed" | "added" | "deleted" | "renamed"} status
 * @property {string} oldMode
 * @property {string} mode
 * @property {boolean} binary
 * @property {number} added
 * @property {number} removed
 * @property {Line[]} lines
 */

export const MAX_PATCH_BYTES = 32 * 1024 * 1024;
const HUNK = /^@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@/;
const HEADER = /^(rename from|rename to|(?:old|new|new file|deleted file) mode) (.*)$/s;
/** @type {Record<string, string>} */
const ESCAPES = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };

/**
 * A newer version may have begun between two pages, so only the last one counts.
 * @param {Part[]} rows
 */
export async function unpacked(rows) {
  const parts = rows.filter(({ version }) => version === rows.at(-1)?.version);
  if (!parts.length) return { patch: "", masked: false };
  const decoder = new TextDecoder();
  let [patch, size] = ["", 0];
  try {
    const packed = new Blob([bytesOf(atob(parts.map(({ data }) => data).join("")))]);
    const reader = packed.stream().pipeThrough(new DecompressionStream("deflate")).getReader();
    for (let read = await reader.read(); !read.done; read = await reader.read()) {
      size += read.value.length;
      if (size > MAX_PATCH_BYTES) await reader.cancel();
      else patch += decoder.decode(read.value, { stream: true });
    }
  } catch (cause) {
    throw new Error("The diff is damaged.", { cause });
  }
  if (parts.length !== parts[0].parts) throw new Error("The diff is damaged.");
  if (size > MAX_PATCH_BYTES) throw new Error("The diff is too large.");
  return { patch: patch + decoder.decode(), masked: parts.some(({ masked }) => masked) };
}

/** @param {string} patch */
export function filesIn(patch) {
  /** @type {PatchedFile[]} */
  const files = [];
  let [before, after] = [0, 0];
  for (const line of patch.split("\n")) {
    const [file, hunk, text] = [files.at(-1), HUNK.exec(line), line.slice(1)];
    if (line.startsWith("diff --git ")) {
      files.push(fileNamed(line.slice("diff --git ".length)));
    } else if (!file || !line) {
      continue;
    } else if (hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[2])];
      file.lines.push({ kind: "hunk", text: line, before: 0, after: 0 });
    } else if (!file.lines.length) {
      readHeader(file, line);
    } else if (line[0] === "+") {
      file.added += 1;
      file.lines.push({ kind: "added", text, before: 0, after: after++ });
    } else if (line[0] === "-") {
      file.removed += 1;
      file.lines.push({ kind: "removed", text, before: before++, after: 0 });
    } else if (line[0] === " ") {
      file.lines.push({ kind: "same", text, before: before++, after: after++ });
    } else {
      file.lines.push({ kind: "remark", text: line, before: 0, after: 0 });
    }
  }
  return files;
}

/**
 * The text with each character that hides, or that reorders others, written as its code.
 * @param {string} text
 */
export const visible = (text) =>
  text.replace(/(?![\t\n])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (hidden) =>
    hidden === "\r" ? "␍" : `<U+${hidden.codePointAt(0)?.toString(16).toUpperCase()}>`,
  );

/**
 * The two names are equally long, unless the file was renamed, and then later lines give them.
 * @param {string} names
 * @returns {PatchedFile}
 */
function fileNamed(names) {
  const path = unquoted(names.slice(0, names.length >> 1)).slice("a/".length);
  const nothing = { oldMode: "", mode: "", binary: false, added: 0, removed: 0 };
  return { path, oldPath: path, status: "changed", lines: [], ...nothing };
}

/**
 * @param {PatchedFile} file
 * @param {string} line
 */
function readHeader(file, line) {
  const [, name, value] = HEADER.exec(line) ?? [];
  if (line === "GIT binary patch" || line.startsWith("Binary files ")) file.binary = true;
  else if (name === "rename from") [file.status, file.oldPath] = ["renamed", unquoted(value)];
  else if (name === "rename to") file.path = unquoted(value);
  else if (name === "old mode") file.oldMode = value;
  else if (name === "new mode") file.mode = value;
  else if (name === "new file mode") [file.status, file.mode] = ["added", value];
  else if (name === "deleted file mode") [file.status, file.oldMode] = ["deleted", value];
}

/**
 * Git quotes an unusual name as C does, with bytes in octal.
 * @param {string} name
 */
function unquoted(name) {
  if (!name.startsWith('"')) return name;
  return name.slice(1, -1).replace(/(?:\\[0-7]{3})+|\\(.)/g, (run, letter) => {
    if (letter) return ESCAPES[letter] ?? letter;
    const codes = run.split("\\").slice(1);
    return new TextDecoder().decode(Uint8Array.from(codes, (code) => parseInt(code, 8)));
  });
}

/** @param {string} binary */
function bytesOf(binary) {
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return bytes;
}
