// A modal box that Escape, or a click beside it, takes away.

import { h } from "./dom.js";

/** @type {(label: string, ...content: import("./dom.js").Child[]) => HTMLDialogElement} */
export function openDialog(label, ...content) {
  document.querySelector("dialog")?.remove();
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    {
      "aria-label": label,
      close: () => dialog.remove(),
      click: ({ target }) => target === dialog && dialog.close(),
    },
    ...content,
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
