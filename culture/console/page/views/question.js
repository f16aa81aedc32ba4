// The model's question, as a card with its choices.

import { linesFor } from "../irc/multiline.js";
import { KEY, REPLY } from "../irc/tags.js";
import { inThread } from "../model/entry.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { actButton, messageButton, whoAsked } from "./orders.js";

/**
 * @typedef {import("../model/app.js").App} App
 * @typedef {import("../model/rows.js").QuestionRow} QuestionRow
 * @typedef {{agent: string, about: string, question: QuestionRow, text: string}} Card
 */

/**
 * All that a card shows, as state for `sync`. It leaves out what changes while one types.
 * @param {import("../model/rows.js").RequestRow} row @returns {Card}
 */
export const questionState = (row) => ({
  agent: row.agent,
  about: `${row.agent}, for ${whoAsked(row)}`,
  question: /** @type {QuestionRow} */ (row.question),
  text: row.question_text ?? "",
});

/**
 * The card for a message, while it is a question that waits for this person.
 * @param {App} app @param {{id: string, agent: boolean, text: string}} entry
 */
export function questionIn(app, { id, agent, text }) {
  const row = agent && app.inbox.questionAt(id);
  return row ? { ...questionState(row), about: "", text } : null;
}

/** @param {App} app @param {Card} card */
export function questionCard(app, { agent, about, question, text }) {
  const { msgid, target, thread, choices: offer } = question;
  const place = target.startsWith("#") ? target : agent;
  const several = Boolean(offer?.several);
  const field = /** @type {HTMLInputElement} */ (
    h("input", { "aria-label": "Your answer", placeholder: "In your own words" })
  );

  /** @param {string} answer */
  async function send(answer) {
    if (!answer.trim() || controls.disabled) return;
    controls.disabled = true;
    try {
      if (place !== agent && !app.chats.find(place)) await app.chats.command("JOIN", place);
      // The key makes a second answer to the same question the same message.
      const tags = { [REPLY]: msgid, [KEY]: `answer-${msgid}` };
      const echo = await app.session.exchange(linesFor(place, inThread(thread, answer), tags));
      for (const message of echo) app.chats.hear(message);
    } catch (error) {
      controls.disabled = false;
      app.failed(/** @type {Error} */ (error));
    }
  }

  const choices = (offer?.choices ?? []).map(({ label, description }, index) => {
    const words = [h("strong", {}, label), h("span.muted", {}, description)];
    return several
      ? h("label.option", {}, h("input", { type: "checkbox", value: `${index + 1}` }), words)
      : actButton(".option", () => send(label), ...words);
  });
  /** @param {Event} event */
  const submit = (event) => {
    event.preventDefault();
    const ticked = [...controls.querySelectorAll("input")].filter(({ checked }) => checked);
    const numbers = ticked.map(({ value }) => Number(value));
    const labels = numbers.map((number) => offer?.choices[number - 1].label);
    // Numbers are read as choices only when they stand alone.
    void send(field.value.trim() ? [...labels, field.value].join(", ") : numbers.join(", "));
  };
  const controls = /** @type {HTMLFieldSetElement} */ (
    h(
      "fieldset",
      { "aria-label": "Answers" },
      choices,
      h(".own-words", {}, field, h("button", { type: "submit" }, "Answer")),
    )
  );
  return h(
    "form.question",
    { "aria-label": `Question from ${agent}`, submit },
    h("header", {}, icon("thread"), h("strong", {}, "Needs an answer")),
    about && h("p.muted", {}, about),
    h("p.asked", {}, offer?.text ?? text),
    controls,
    about && h(".buttons", {}, messageButton(app, place, msgid, "Go to the message")),
  );
}
