// The files of a draft, and the three ways to add one: pasting, dropping and picking.

import { isPicture } from "../model/pictures.js";
import { button, h, sync } from "./dom.js";
import { picture } from "./files.js";
import { icon, iconButton } from "./icons.js";
import { bytes } from "./wording.js";

/** @typedef {import("../model/app.js").App} App */
/** @typedef {import("../model/uploads.js").Upload} Upload */

/** @param {DragEvent} event */
const hasFiles = ({ dataTransfer }) => Boolean(dataTransfer?.types.includes("Files"));

export class Tray {
  /** The draft that is shown, and that files are added to. It is null if none can be. @type {string | null} */
  #place = null;
  /** The view may change while the picker is open. @type {string | null} */
  #pickingFor = null;
  #app;
  #picker = h("input", {
    type: "file",
    multiple: true,
    hidden: true,
    change: () => this.#picked(),
  });
  #list = h("ul.uploads", { "aria-label": "Files to send" });
  element = h(".tray", {}, this.#list, this.#picker);
  button = iconButton("clip", "Add files", () => {
    this.#pickingFor = this.#place;
    this.#picker.click();
  });

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    addEventListener("paste", (event) => this.#pasted(event));
    addEventListener("dragover", (event) => this.#dragged(event));
    addEventListener("dragleave", () => this.element.classList.remove("awaiting"));
    addEventListener("drop", (event) => this.#dropped(event));
  }

  get #isOpen() {
    const isCovered = document.querySelector("dialog");
    return this.#place !== null && !isCovered && !this.element.closest("[hidden]");
  }

  /** @param {string | null} place */
  draw(place) {
    this.#place = place;
    this.button.disabled = place === null;
    const { uploads } = this.#app;
    const shown = place === null ? [] : uploads.at(place);
    /** @param {Upload} upload */
    const remove = (upload) => {
      uploads.remove(place ?? "", upload);
      this.button.focus();
    };
    sync(
      this.#list,
      shown.map((upload) => ({
        key: upload,
        state: [upload.error, upload.isRunning],
        build: () => this.#item(upload, () => remove(upload)),
      })),
    );
    // A row that was built again at each step would lose a click on its button.
    shown.forEach(({ percent }, at) =>
      this.#list.children[at].querySelector("progress")?.setAttribute("value", String(percent)),
    );
  }

  /** @type {(upload: Upload, remove: () => void) => HTMLElement} */
  #item(upload, remove) {
    const { name, size, stored, error, isRunning } = upload;
    return h(
      "li",
      { class: error && "failed" },
      stored && isPicture(stored.info)
        ? picture(this.#app, stored.info)
        : icon(error ? "alert" : "clip"),
      h(
        ".lines",
        {},
        h("bdi.name", {}, name),
        isRunning && h("progress", { max: 100, "aria-label": `Uploading ${name}` }),
        stored && h("span.muted", {}, bytes(size)),
        error && h("span.problem", { role: "alert" }, error),
      ),
      error && button(".quiet", () => upload.retry(), "Try again"),
      iconButton("close", `Remove ${name}`, remove),
    );
  }

  /** @type {(place: string | null, files: FileList | null | undefined) => void} */
  #add(place, files) {
    try {
      if (place !== null && files) this.#app.uploads.add(place, [...files]);
    } catch (error) {
      this.#app.failed(/** @type {Error} */ (error));
    }
  }

  #picked() {
    this.#add(this.#pickingFor ?? this.#place, this.#picker.files);
    [this.#pickingFor, this.#picker.value] = [null, ""];
  }

  /** @param {ClipboardEvent} event */
  #pasted(event) {
    const data = event.clipboardData;
    // An office program copies a picture of the text beside the text itself.
    const isText = data?.types.includes("text/html") && data.getData("text/plain");
    if (!this.#isOpen || !data?.files.length || isText) return;
    event.preventDefault();
    this.#add(this.#place, data.files);
  }

  /** @param {DragEvent} event */
  #dragged(event) {
    if (!hasFiles(event)) return;
    event.preventDefault();
    this.element.classList.toggle("awaiting", this.#isOpen);
  }

  /**
   * Even where no file is taken, the browser must not leave the page to show it.
   * @param {DragEvent} event
   */
  #dropped(event) {
    if (!hasFiles(event)) return;
    event.preventDefault();
    this.element.classList.remove("awaiting");
    if (this.#isOpen) this.#add(this.#place, event.dataTransfer?.files);
  }
}
