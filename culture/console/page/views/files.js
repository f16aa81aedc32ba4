// The files of a message: pictures in place, and any other as a button that downloads it.

import { fileAt } from "../model/files.js";
import { isPicture } from "../model/pictures.js";
import { openDialog } from "./dialog.js";
import { button, h } from "./dom.js";
import { icon, iconButton } from "./icons.js";
import { bytes } from "./wording.js";

/** @typedef {import("../model/app.js").App} App */
/** @typedef {import("../model/files.js").FileInfo} FileInfo */

// The browser reads a download from its blob some time after the click.
const SAVING_MS = 60_000;

/** @type {WeakMap<Element, (isNear: boolean) => unknown>} */
const watched = new WeakMap();
const nearness = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) watched.get(target)?.(isIntersecting);
  },
  { scrollMargin: "600px" },
);

/** @type {(app: App, files: FileInfo[]) => HTMLElement | false} */
export const fileList = (app, files) =>
  files.length > 0 &&
  h(
    ".attached",
    {},
    files.filter(isPicture).map((file) => {
      const frame = button(".picture", () => enlarge(app, file), picture(app, file));
      frame.title = frame.ariaLabel = `Show ${file.name}`;
      return frame;
    }),
    files.filter((file) => !isPicture(file)).map((file) => chip(app, file)),
  );

/**
 * A link to one of `files` within a sentence. Followed as a link, it would go without the login.
 * @type {(app: App, files: FileInfo[]) => import("./rich.js").Linker}
 */
export const fileLinks = (app, files) => (href, label) => {
  const file = fileAt(href, files);
  if (!file) return null;
  /** @param {Event} event */
  const click = (event) => {
    event.preventDefault();
    save(app, file);
  };
  const attributes = { href: `files/${file.id}`, title: `Download ${file.name}`, click };
  return h("a", attributes, label === href ? file.name : label);
};

/**
 * It holds its image only while it is near the screen. Its size is set by the styles alone, so
 * nothing moves when the image comes.
 * @type {(app: App, file: FileInfo) => HTMLElement}
 */
export function picture({ pictures }, file) {
  const box = h("span.image");
  /** @param {string} why */
  const fail = (why) => box.replaceChildren(h("span.muted", {}, `${file.name}: ${why}`));
  /** @param {string | null | undefined} src */
  const show = (src) => {
    const error = () => fail("It cannot be shown.");
    if (src && !box.querySelector("img"))
      box.replaceChildren(h("img", { src, alt: file.name, error }));
  };
  let isWanted = false;
  watched.set(box, async (isNear) => {
    isWanted = isNear;
    if (!isNear) return box.replaceChildren();
    try {
      const address = await pictures.load(file, () => isWanted);
      if (isWanted) show(address);
    } catch (error) {
      fail(/** @type {Error} */ (error).message);
    }
  });
  nearness.observe(box);
  // A message is built again whenever its state changes, and must not flicker then.
  show(pictures.find(file));
  return box;
}

/** @type {(app: App, file: FileInfo) => HTMLElement} */
function chip(app, file) {
  const note = h("span.muted", {}, bytes(file.size));
  const download = async () => {
    if (element.ariaBusy) return;
    [element.ariaBusy, note.textContent] = ["true", "Downloading…"];
    await save(app, file);
    [element.ariaBusy, note.textContent] = [null, bytes(file.size)];
  };
  const element = button(".file", download, icon("download"), h("bdi.name", {}, file.name), note);
  element.title = `Download ${file.name}`;
  return element;
}

/** @type {(app: App, file: FileInfo) => Promise<void>} */
async function save(app, file) {
  try {
    const href = URL.createObjectURL(await app.fileHost.download(file));
    h("a", { href, download: file.name }).click();
    setTimeout(() => URL.revokeObjectURL(href), SAVING_MS);
  } catch (error) {
    app.toast(`${file.name} was not downloaded. ${/** @type {Error} */ (error).message}`);
  }
}

/** @type {(app: App, file: FileInfo) => void} */
function enlarge(app, file) {
  const close = iconButton("close", "Close", () => dialog.close());
  const dialog = openDialog(
    file.name,
    h(".buttons", {}, chip(app, file), close),
    picture(app, file),
  );
  dialog.classList.add("enlarged");
}
