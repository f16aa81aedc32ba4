// A modal box that Escape, or a click beside it, takes away.

import { h } from "./dom.js";

export function openDialog(label, ...content) {
  document.querySelector("dialog")?.remove();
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
