// Searching, as one types.

import { search } from "../model/search.js";
import { Choices } from "./choices.js";
import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { clock, day } from "./wording.js";

const PAUSE_MS = 250;
const CONTEXT_CHARACTERS = 60;

export function openSearch(app) {
  const label = "Search all of your conversations";
  const field = h("input", { placeholder: label, "aria-label": label, maxlength: 100 });
  const choices = new Choices(field, "results");
  const note = h("p.note.muted", { role: "status" });
  const dialog = openDialog(
    "Search",
    h(".field", {}, icon("search"), field),
    choices.element,
    note,
  );
  const option = (words) => (hit) => ({
    content: h(
      ".hit",
      {},
      h(
        "header",
        {},
        h("strong", {}, hit.nick),
        h("span.muted", {}, `${hit.place} · ${day(hit.time)}, ${clock(hit.time)}`),
      ),
      h("p", {}, around(hit.text, words)),
    ),
    choose: () => {
      dialog.close();
      app.showMessage(hit.place, hit).catch(app.failed);
    },
  });
  const run = async () => {
    const words = field.value.trim();
    const hits = words ? await search(app, words) : [];
    if (words !== field.value.trim()) return;
    choices.offer(hits.map(option(words)));
    note.textContent = words && !hits.length ? "No message has that in it." : "";
  };
  let pause;
  field.addEventListener("keydown", (event) => choices.press(event));
  field.addEventListener("input", () => {
    clearTimeout(pause);
    pause = setTimeout(() => run().catch((error) => (note.textContent = error.message)), PAUSE_MS);
  });
}

function around(text, words) {
  const start = text.toLowerCase().indexOf(words.toLowerCase());
  if (start < 0) return text.slice(0, 3 * CONTEXT_CHARACTERS);
  const [from, end] = [Math.max(0, start - CONTEXT_CHARACTERS), start + words.length];
  const after = text.slice(end, end + 2 * CONTEXT_CHARACTERS);
  return [from > 0 && "…", text.slice(from, start), h("mark", {}, text.slice(start, end)), after];
}
