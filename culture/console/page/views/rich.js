// A message's text, from its tree. Only the elements and attributes named here can come of it.

import { MENTION } from "../model/unread.js";
import { button, h } from "./dom.js";
import { icon } from "./icons.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("../model/markdown.js").Tree} Tree */
/** @typedef {import("../model/markdown.js").TreeNode} TreeNode */
/** @typedef {(href: string, label: Child) => Child} Linker */

const PLAIN_TAGS = new Set("blockquote em hr li ol p s strong tbody td th thead tr ul".split(" "));
const FOLLOWABLE = /^(https?:\/\/|mailto:)/i;
const ADDRESS = /\bhttps?:\/\/[^\s<>"]*[^\s<>".,:;!?')\]]/;
const NOTABLE = new RegExp(`(${ADDRESS.source}|${MENTION.source})`);
const MAX_DECORATED = 20_000;
const COPIED_MS = 1500;

/**
 * With no tree, the text is shown as it is. `isMe` says which mentions stand out.
 * `instead` may give something to show in place of the link to an address.
 * @param {string} text
 * @param {Tree | null} tree
 * @param {(name: string) => boolean} isMe
 * @param {Linker} instead
 */
export function rich(text, tree, isMe, instead) {
  /** @type {Linker} */
  const linked = (href, label) => instead(href, label) || link(href, label);
  /** @type {(node: TreeNode, inLink: boolean) => Child} */
  const convert = (node, inLink) => {
    if (typeof node === "string") return inLink ? node : decorated(node, isMe, linked);
    const [tag, attributes, ...children] = node;
    if (tag === "pre") return codeBlock(attributes.language, children);
    if (tag === "code") return h("code", {}, children.join(""));
    const inside = children.map((child) => convert(child, inLink || tag === "a"));
    if (tag === "a") return linked(attributes.href, inside);
    if (tag === "table") return h(".table", { tabindex: 0 }, h("table", {}, inside));
    if (/^h[1-6]$/.test(tag)) return h(`p.heading.${tag}`, {}, inside);
    return h(
      PLAIN_TAGS.has(tag) ? tag : "span",
      { class: attributes.class, start: attributes.start },
      inside,
    );
  };
  return h(
    ".rich",
    { dir: "auto" },
    (tree ?? [["p", {}, text]]).map((node) => convert(node, false)),
  );
}

/** @type {(text: string, isMe: (name: string) => boolean, linked: Linker) => Child} */
function decorated(text, isMe, linked) {
  if (text.length > MAX_DECORATED) return text;
  return text.split(NOTABLE).map((part, at) => {
    if (at % 2 === 0) return part;
    if (!part.startsWith("@")) return linked(part, part);
    return h("span.mention", { class: isMe(part.slice(1)) ? "me" : null }, part);
  });
}

/** @type {(href: string, label: Child) => HTMLElement} */
function link(href, label) {
  if (!FOLLOWABLE.test(href)) return h("span", {}, label);
  return h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, label);
}

/** @type {(language: string, spans: TreeNode[]) => HTMLElement} */
function codeBlock(language, spans) {
  /** @param {TreeNode} span */
  const coloured = (span) =>
    typeof span === "string" ? span : h("span", { class: span[1].class }, span[2]);
  const code = h("code", {}, spans.map(coloured));
  const label = h("span", {}, "Copy");
  const press = async () => {
    label.textContent = await copy(code.textContent.slice(0, -1), code);
    setTimeout(() => (label.textContent = "Copy"), COPIED_MS);
  };
  const caption = h(
    "figcaption",
    {},
    h("span", {}, language),
    button(".quiet", press, icon("copy"), label),
  );
  return h("figure.code", {}, caption, h("pre", { tabindex: 0, dir: "ltr" }, code));
}

/**
 * A page that is not encrypted has no clipboard, so there the element is selected instead.
 * @type {(text: string, element: Element) => Promise<string>}
 */
export async function copy(text, element) {
  try {
    await navigator.clipboard.writeText(text);
    return "Copied";
  } catch {
    getSelection()?.selectAllChildren(element);
    return "Selected";
  }
}
