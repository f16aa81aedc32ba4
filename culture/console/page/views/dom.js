// Making and updating elements. A string is only ever a text node.

/**
 * @typedef {Node | string | false | 0 | null | undefined} Leaf
 * @typedef {Leaf | Child[]} Child
 * @typedef {(event: any) => unknown} Listener
 * @typedef {string | number | boolean | null | undefined} Value
 * @typedef {Record<string, Value | Listener | Record<string, string | number>>} Attributes
 * @typedef {{key: unknown, state?: unknown, build: () => Element}} Row
 */

/**
 * The type of element that a selector names.
 * @template {string} S
 * @typedef {S extends `${infer Tag}.${string}` ? Made<Tag>
 *   : S extends keyof HTMLElementTagNameMap ? HTMLElementTagNameMap[S] : HTMLElement} Made
 */

/**
 * "button.primary" has a class. A function is a listener; false or null leaves a thing out.
 * @template {string} S
 * @param {S} selector
 * @param {Attributes} attributes
 * @param {Child[]} children
 * @returns {Made<S>}
 */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value && typeof value === "object")
      for (const [property, to] of Object.entries(value))
        element.style.setProperty(property, String(to));
    else if (value !== false && value != null)
      element.setAttribute(name, value === true ? "" : String(value));
  }
  element.classList.add(...classes);
  append(element, children);
  return /** @type {Made<S>} */ (element);
}

/** @type {(parent: Element, child: Child) => void} */
function append(parent, child) {
  if (Array.isArray(child)) for (const each of child) append(parent, each);
  else if (child) parent.append(/** @type {Node | string} */ (child));
}

/** @type {(selector: string, click: Listener | null, ...children: Child[]) => HTMLButtonElement} */
export const button = (selector, click, ...children) =>
  /** @type {HTMLButtonElement} */ (h(`button${selector}`, { type: "button", click }, ...children));

/** @type {WeakMap<Element, Map<unknown, {signature: string, element: Element}>>} */
const drawn = new WeakMap();

/**
 * Makes the children match `rows`. Only a row whose state has changed is built again, so that
 * selections, scrolling and the focus stay where they are.
 * @param {Element} parent
 * @param {readonly (Row | false | 0 | "" | null | undefined)[]} rows
 */
export function sync(parent, rows) {
  const [before, after] = [drawn.get(parent) ?? new Map(), new Map()];
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  let refocus;
  for (const { key, state = null, build } of rows.filter((row) => !!row)) {
    const [old, signature] = [before.get(key), JSON.stringify(state)];
    after.set(key, old?.signature === signature ? old : { signature, element: build() });
    if (old && after.get(key) !== old && old.element.contains(focused))
      refocus = after.get(key).element;
  }
  for (const [key, row] of before) if (after.get(key) !== row) row.element.remove();
  let next = parent.firstChild;
  for (const { element } of after.values()) {
    if (element === next) next = element.nextSibling;
    else parent.insertBefore(element, next);
  }
  drawn.set(parent, after);
  if (focused && refocus) twinOf(focused, refocus).focus({ preventScroll: true });
}

/**
 * Never a button with another label: a key meant for Stop must not land on Retry.
 * @param {Element} focused
 * @param {HTMLElement} row
 */
function twinOf(focused, row) {
  const label = (/** @type {Element} */ element) => element.ariaLabel ?? element.textContent;
  const controls = /** @type {NodeListOf<HTMLElement>} */ (row.querySelectorAll("button, a"));
  return [...controls].find((each) => label(each) === label(focused)) ?? row;
}
