// One IRC line, to and from {tags, nick, command, params}.

/** @typedef {{tags: Record<string, string>, nick: string, command: string, params: string[]}} Message */
/** @typedef {{tags?: Record<string, string>, command: string, params?: string[]}} Outgoing */

/** @type {Record<string, string>} */
const ESCAPES = { ";": ":", " ": "s", "\\": "\\", "\r": "r", "\n": "n" };
const UNESCAPES = Object.fromEntries(Object.entries(ESCAPES).map(([raw, code]) => [code, raw]));
const LINE = /^(?:@([^ ]+) +)?(?::([^ ]+) +)?([^ ]+)(.*)$/s;

/** @type {(line: string) => Message} */
export function parse(line) {
  const [, tagText, source = "", command, rest] = /** @type {RegExpExecArray} */ (LINE.exec(line));
  const tags = Object.create(null);
  for (const tag of tagText?.split(";") ?? []) {
    const [name, value] = cut(tag, "=");
    tags[name] = value.replace(/\\(.?)/gs, (_, code) => UNESCAPES[code] ?? code);
  }
  const [words, trailing] = cut(rest, " :");
  const params = words.split(" ").filter(Boolean);
  if (rest.includes(" :")) params.push(trailing);
  return { tags, nick: source.split(/[!@]/)[0], command, params };
}

/**
 * Throws rather than let a parameter become two, or a second line.
 * @param {Outgoing} message
 */
export function format({ tags = {}, command, params = [] }) {
  const words = params.slice(0, -1);
  if (
    params.some((param) => /[\0\r\n]/.test(param)) ||
    words.some((word) => /^$|^:| /.test(word))
  ) {
    throw new Error("That cannot be sent: it has a space or a line break where none may be.");
  }
  /** @param {string} value */
  const escape = (value) => value.replace(/[; \\\r\n]/g, (raw) => `\\${ESCAPES[raw]}`);
  const tagText = Object.entries(tags).map(([name, value]) => `${name}=${escape(value)}`);
  const last = params.slice(-1).map((param) => `:${param}`);
  return [...(tagText.length ? [`@${tagText.join(";")}`] : []), command, ...words, ...last].join(
    " ",
  );
}

/**
 * What comes before and after the first separator.
 * @type {(text: string, separator: string) => [string, string]}
 */
export function cut(text, separator) {
  const at = text.indexOf(separator);
  return at < 0 ? [text, ""] : [text.slice(0, at), text.slice(at + separator.length)];
}

/** @param {string} name */
export const fold = (name) => name.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
/** @param {string} name */
export const isChannel = (name) => name.startsWith("#");
