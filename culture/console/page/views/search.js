// Searching, as one types.

import { search } from "../model/search.js";
import { Choices } from "./choices.js";
import { openDialog } from "./dialog.js";
import { button, h } from "./dom.js";
import { icon } from "./icons.js";
import { clock, counted, day } from "./wording.js";

/** @typedef {import("../model/search.js").Hit} Hit */

const PAUSE_MS = 250;
const CONTEXT_CHARACTERS = 60;

/** @param {import("../model/app.js").App} app */
export function openSearch(app) {
  const label = "Search all of your conversations";
  const field = h("input", { placeholder: label, "aria-label": label, maxlength: 100 });
  const choices = new Choices(field, "results");
  const note = h("span", { role: "status" });
  const more = button(".quiet", () => run(next).then(() => field.focus()), "Show older matches");
  const dialog = openDialog(
    "Search",
    h(".field", {}, icon("search"), field),
    choices.element,
    h("p.note.muted", {}, note, " ", more),
  );
  /** @type {Hit[]} */
  let hits = [];
  /** @type {string | undefined} */
  let next;
  // The words that the hits are for, and a count of searches, by which a late answer is known.
  let [found, searches, pause] = ["", 0, 0];

  /** @param {Hit} hit */
  const option = (hit) => {
    const where = [hit.place, hit.thread, `${day(hit.time)}, ${clock(hit.time)}`];
    return {
      content: h(
        ".hit",
        {},
        h(
          "div",
          {},
          h("strong", {}, hit.nick),
          h("span.muted", {}, where.filter(Boolean).join(" · ")),
        ),
        h("p", {}, around(hit.text, found)),
      ),
      choose: () => {
        dialog.close();
        app.showMessage(hit.place, hit.id).catch(app.failed);
      },
    };
  };
  /** @param {string} [from] */
  const run = async (from) => {
    clearTimeout(pause);
    const [words, mine] = [field.value.trim(), ++searches];
    const earlier = from && words === found ? hits : [];
    more.hidden = true;
    try {
      const page = words ? await search(app, words, earlier === hits ? from : "*") : null;
      if (mine !== searches) return;
      [hits, next, found] = [[...earlier, ...(page?.hits ?? [])], page?.next, words];
      const count = `${next ? "The newest " : ""}${counted(hits.length, "match", "matches")}.`;
      note.textContent = words && (hits.length ? count : "No message has all of that in it.");
    } catch (error) {
      if (mine !== searches) return;
      [hits, found] = [earlier, earlier.length ? found : ""];
      note.textContent = /** @type {Error} */ (error).message;
    }
    more.hidden = !(next && found);
    choices.offer(hits.map(option), earlier.length);
  };
  more.hidden = true;
  field.addEventListener("keydown", (event) => {
    // The hits in view may still be those of what was typed before.
    if (event.key === "Enter" && field.value.trim() !== found) run();
    else choices.press(event);
  });
  field.addEventListener("input", () => {
    clearTimeout(pause);
    pause = setTimeout(run, PAUSE_MS);
  });
}

/**
 * The text around the first of the words, with each of them marked.
 * @param {string} text
 * @param {string} words
 */
function around(text, words) {
  const parts = [...words.matchAll(/"([^"]+)"|\S+/g)].map(([bare, quoted]) => quoted ?? bare);
  const escaped = parts.map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const pattern = new RegExp(`(${escaped.join("|")})`, "i");
  const from = Math.max(0, text.search(pattern) - CONTEXT_CHARACTERS);
  const pieces = text.slice(from, from + 4 * CONTEXT_CHARACTERS).split(pattern);
  return [from > 0 && "…", pieces.map((piece, at) => (at % 2 ? h("mark", {}, piece) : piece))];
}
