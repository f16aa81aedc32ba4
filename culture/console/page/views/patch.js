// The files of a patch: a list of them, and then each one's lines, which can be folded away.

import { Colours, LONG_LINE } from "../model/colours.js";
import { visible } from "../model/patch.js";
import { button, h } from "./dom.js";
import { Lazy } from "./lazy.js";
import { dotted } from "./review.js";
import { counted } from "./wording.js";

/** @typedef {import("../model/patch.js").PatchedFile} PatchedFile */
/** @typedef {import("../model/patch.js").Line} Line */

const BLOCK_ROWS = 50;
// Guesses, until the part is built.
const LINE_PIXELS = 20;
const HEADER_PIXELS = 44;
const ENTRY_PIXELS = 30;
const LISTED_AT_FIRST = 20;
/** @type {Record<string, string>} */
const SIGNS = { added: "+", removed: "−" };
/** @type {Record<string, string>} */
const MODES = { 100644: "not executable", 100755: "executable", 120000: "symlink" };

export class PatchView {
  element = h(".patch", { tabindex: 0, role: "region", "aria-label": "Changes" });
  isFolded = false;
  #lazy = new Lazy(this.element);
  #treeOf;
  #list = h("details.files");
  /** @type {Map<PatchedFile, {box: HTMLElement, fold?: (isFolded: boolean) => void}>} */
  #files = new Map();

  /** @param {(source: {text: string}) => unknown} treeOf */
  constructor(treeOf) {
    this.#treeOf = treeOf;
  }

  /** @param {PatchedFile[]} files */
  show(files) {
    this.#lazy.clear();
    this.#files.clear();
    this.isFolded = false;
    const all = h(".sections");
    for (const file of files) {
      const fill = (/** @type {HTMLElement} */ box) =>
        box.firstChild || box.append(this.#file(file));
      const box = this.#lazy.part(this.#heightOf(file), fill, true);
      this.#files.set(file, { box });
      all.append(box);
    }
    const entries = blocks(files).map((some) =>
      this.#lazy.part(some.length * ENTRY_PIXELS, (box) => {
        if (!box.firstChild) box.append(...some.map((file) => this.#entry(file)));
      }),
    );
    this.#list.replaceChildren(h("summary", {}, counted(files.length, "file")), ...entries);
    this.#list.open = files.length <= LISTED_AT_FIRST;
    this.#list.hidden = files.length < 2;
    this.element.replaceChildren(this.#list, all);
    this.element.scrollTop = 0;
  }

  draw() {
    this.#lazy.draw();
  }

  showList() {
    this.#list.open = true;
    this.element.scrollTop = 0;
    this.#list.querySelector("summary")?.focus();
  }

  /** @param {boolean} isFolded */
  foldAll(isFolded) {
    this.isFolded = isFolded;
    for (const [file, { box, fold }] of this.#files) {
      if (fold) fold(isFolded);
      else box.style.height = `${this.#heightOf(file)}px`;
    }
  }

  /** @param {PatchedFile} file */
  #heightOf({ lines }) {
    return HEADER_PIXELS + (this.isFolded ? 0 : lines.length * LINE_PIXELS);
  }

  /** @param {PatchedFile} file */
  #entry(file) {
    const go = () => {
      const its = this.#files.get(file);
      if (!its) return;
      this.#lazy.build(its.box);
      its.fold?.(false);
      its.box.scrollIntoView();
      its.box.querySelector("button")?.focus({ preventScroll: true });
    };
    return button(".listed", go, describe(file));
  }

  /** @param {PatchedFile} file */
  #file(file) {
    const colours = new Colours(file, this.#treeOf);
    const block = (/** @type {Line[]} */ lines) => {
      let painted = 0;
      return this.#lazy.part(lines.length * LINE_PIXELS, (box) => {
        const spans = lines.map((line) => colours.of(line));
        const count = spans.filter(Boolean).length;
        if (box.firstChild && count === painted) return;
        painted = count;
        box.replaceChildren(...lines.map((line, at) => row(line, spans[at])));
      });
    };
    const body = h(".lines", { dir: "ltr" }, blocks(file.lines).map(block));
    const fold = (/** @type {boolean} */ isFolded) => {
      body.hidden = isFolded;
      header.ariaExpanded = String(!isFolded);
    };
    const toggle = () => {
      fold(!body.hidden);
      header.scrollIntoView({ block: "nearest" });
    };
    const header = button(".line", toggle, describe(file));
    fold(this.isFolded);
    Object.assign(this.#files.get(file) ?? {}, { fold });
    return h(".file", { role: "group", "aria-label": visible(file.path) }, header, body);
  }
}

/** @template T @param {T[]} rows */
const blocks = (rows) =>
  Array.from({ length: Math.ceil(rows.length / BLOCK_ROWS) }, (_, at) =>
    rows.slice(at * BLOCK_ROWS, (at + 1) * BLOCK_ROWS),
  );

/** @param {PatchedFile} file */
function describe({ path, oldPath, status, mode, binary, added, removed }) {
  const hasMode = mode && !(status === "added" && mode === "100644");
  const remarks = dotted(
    status !== "changed" && status,
    binary && "binary",
    hasMode && (MODES[mode] ?? mode),
  );
  return [
    h("code.path", {}, visible(status === "renamed" ? `${oldPath} → ${path}` : path)),
    h("span.muted", {}, remarks),
    added > 0 && h("span.plus", {}, `+${added}`),
    removed > 0 && h("span.minus", {}, `−${removed}`),
  ];
}

/** @param {Line} line @param {import("../model/colours.js").Spans | undefined} spans */
function row({ kind, text, before, after }, spans) {
  const code = h(
    kind === "added" ? "ins" : kind === "removed" ? "del" : "span",
    {},
    spans?.map(([name, part]) => (name ? h("span", { class: name }, part) : part)) ??
      visible(text.slice(0, LONG_LINE)),
  );
  const rest = text.length - LONG_LINE;
  const showRest = () => code.replaceChildren(visible(text));
  if (rest > 0) code.append(button("", showRest, `Show ${counted(rest, "more character")}`));
  return h(
    ".row",
    { "data-kind": kind },
    h("span.number", {}, before && String(before)),
    h("span.number", {}, after && String(after)),
    h("span.sign", {}, SIGNS[kind]),
    code,
  );
}
