// A list under the arrow keys, while the focus stays in a text field.

import { h } from "./dom.js";

/** @typedef {{content: import("./dom.js").Child, choose: () => void}} Choice */

export class Choices {
  #field;
  /** @type {Choice[]} */
  #options = [];
  #at = 0;

  /**
   * @param {HTMLElement} field
   * @param {string} id
   */
  constructor(field, id) {
    this.#field = field;
    this.element = h("ul.choices", { id, role: "listbox", "aria-label": id, hidden: true });
    // A textarea may have no other role.
    if (field.localName === "input")
      Object.assign(field, { role: "combobox", ariaExpanded: "false" });
    field.setAttribute("aria-controls", id);
    field.setAttribute("aria-autocomplete", "list");
  }

  /** @param {Choice[]} options */
  offer(options, selected = 0) {
    this.#options = options;
    /** @param {Event} event */
    const keepFocus = (event) => event.preventDefault();
    /** @type {(choice: Choice, at: number) => Element} */
    const item = ({ content, choose }, at) =>
      h(
        "li",
        { id: `${this.element.id}-${at}`, role: "option", mousedown: keepFocus, click: choose },
        content,
      );
    this.element.replaceChildren(...options.map(item));
    this.element.hidden = !options.length;
    if (this.#field.role) this.#field.ariaExpanded = String(options.length > 0);
    this.#select(Math.max(0, Math.min(selected, options.length - 1)));
  }

  /**
   * Returns whether the key was used.
   * @param {KeyboardEvent} event
   */
  press(event, choosingKeys = ["Enter"]) {
    const [direction, count] = [{ ArrowUp: -1, ArrowDown: 1 }[event.key], this.#options.length];
    if (!count || event.isComposing || !(direction || choosingKeys.includes(event.key)))
      return false;
    event.preventDefault();
    if (direction) this.#select((this.#at + direction + count) % count);
    else this.#options[this.#at].choose();
    return true;
  }

  /** @param {number} at */
  #select(at) {
    this.#at = at;
    const items = [...this.element.children];
    items.forEach((item, index) => (item.ariaSelected = String(index === at)));
    items[at]?.scrollIntoView({ block: "nearest" });
    this.#field.setAttribute("aria-activedescendant", items[at]?.id ?? "");
  }
}
