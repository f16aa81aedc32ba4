// The colours of a diff's lines. The server's renderer is given each side of a hunk as fenced code.

import { visible } from "./patch.js";

/** @typedef {import("./patch.js").Line} Line */
/** @typedef {[name: string, text: string][]} Spans */
/** @typedef {{text: string, lines: Line[], isRead: boolean}} Side */

const SIDE_LINES = 1000;
export const LONG_LINE = 1000;
// The renderer knows most languages by their files' extension. These are the others.
const LANGUAGES = new Map(
  Object.entries({
    h: "c",
    hpp: "cpp",
    cc: "cpp",
    mjs: "js",
    cjs: "js",
    yml: "yaml",
    kt: "kotlin",
  }),
);

export class Colours {
  #treeOf;
  /** @type {Map<Line, Side>} */
  #sides = new Map();
  /** @type {Map<Line, Spans>} */
  #spans = new Map();

  /**
   * @param {import("./patch.js").PatchedFile} file
   * @param {(source: {text: string}) => any} treeOf It gives null until the tree has come.
   */
  constructor({ path, lines }, treeOf) {
    this.#treeOf = treeOf;
    const extension = /(?:^|[./])(\w{1,12})$/.exec(path)?.[1].toLowerCase();
    if (!extension) return;
    /** @type {Line[][]} */
    const runs = [[]];
    for (const line of lines) {
      if (line.kind === "hunk" || runs[runs.length - 1].length === SIDE_LINES) runs.push([]);
      if (line.text.length <= LONG_LINE) runs[runs.length - 1].push(line);
    }
    const language = LANGUAGES.get(extension) ?? extension;
    for (const run of runs) {
      for (const number of /** @type {const} */ (["before", "after"])) {
        const its = run.filter((line) => line[number]);
        const side = { text: fenced(its, language), lines: its, isRead: false };
        for (const line of its) this.#sides.set(line, side);
      }
    }
  }

  /**
   * Asks for them if they have not come yet. Joined, they are always the line's own text.
   * @param {Line} line
   */
  of(line) {
    const side = this.#sides.get(line);
    const tree = side && !side.isRead && this.#treeOf(side);
    if (tree) {
      side.isRead = true;
      const rendered = linesIn(tree[0].slice(2));
      side.lines.forEach((each, at) => {
        const text = rendered[at]?.map(([, part]) => part).join("");
        if (text === visible(each.text)) this.#spans.set(each, rendered[at]);
      });
    }
    return this.#spans.get(line);
  }
}

/**
 * @param {Line[]} lines
 * @param {string} language
 */
function fenced(lines, language) {
  const code = lines.map(({ text }) => visible(text)).join("\n");
  const longest = (code.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${code}\n${fence}`;
}

/** @param {(string | [string, {class: string}, string])[]} nodes */
function linesIn(nodes) {
  /** @type {Spans[]} */
  const lines = [[]];
  for (const node of nodes) {
    const [name, text] = typeof node === "string" ? ["", node] : [node[1].class, node[2]];
    text.split("\n").forEach((part, at) => {
      if (at) lines.push([]);
      if (part) lines[lines.length - 1].push([name, part]);
    });
  }
  return lines;
}
