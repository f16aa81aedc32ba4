// One message.

import { approvalCard, approvalIn } from "./approval.js";
import { avatar } from "./avatar.js";
import { openDialog } from "./dialog.js";
import { button, h } from "./dom.js";
import { fileLinks, fileList } from "./files.js";
import { icon, iconButton } from "./icons.js";
import { questionCard, questionIn } from "./question.js";
import { copy, rich } from "./rich.js";
import { chipsOf, requestChip } from "./states.js";
import { askForThread } from "./thread.js";
import { clock, counted } from "./wording.js";

/** @typedef {import("../model/app.js").App} App */
/** @typedef {import("../model/conversation.js").Conversation} Conversation */
/** @typedef {import("../model/entry.js").Entry} Entry */
/** @typedef {import("../model/outline.js").Outline} Outline */
/** @typedef {import("../model/app.js").ChatView} ChatView */

const GROUP_MS = 5 * 60_000;
const QUOTE_CHARACTERS = 140;

/**
 * A row for sync(). `previous` is the message above, and `divided` says if a line comes between.
 * @param {App} app
 * @param {Outline} outline
 * @param {Entry} entry
 * @param {Entry | null} previous
 * @param {boolean} divided
 */
export function messageRow(app, outline, entry, previous, divided) {
  const { conversation, thread: inThread, focus } = /** @type {ChatView} */ (app.view);
  const thread = inThread ? null : outline.threadOf(entry);
  const count = thread && app.unread.countOf(conversation, thread.name);
  const parent = outline.byId.get(entry.replyTo);
  const quotes = parent && !entry.notice && parent !== previous && !approvalIn(app, parent);
  const tree = app.markdown.treeOf(entry.caption);
  const state = {
    continues:
      previous?.nick === entry.nick && entry.time - previous.time < GROUP_MS && !quotes && !divided,
    quote: quotes && { nick: parent.nick, text: gist(parent) },
    rendered: Boolean(tree),
    found: focus === entry.id,
    approval: approvalIn(app, entry),
    question: questionIn(app, entry),
    requests: entry.notice ? [] : chipsOf(app, entry.id),
    thread: thread && {
      name: thread.name,
      replies: Math.max(count?.messages ?? 0, thread.messages.length) - 1,
      closed: Boolean(count?.closed),
      unread: app.unread.tally(conversation, thread.name).count,
    },
  };
  const build = () => {
    const body = state.approval
      ? approvalCard(app, state.approval)
      : state.question
        ? questionCard(app, state.question)
        : rich(
            entry.caption.text,
            tree,
            (name) => app.unread.isMe(name),
            fileLinks(app, entry.files),
          );
    const forMe = !entry.notice && app.unread.mentionsMe(entry);
    const classes = [
      state.continues && "continues",
      entry.notice && "notice",
      forMe && "for-me",
      state.found && "found",
    ];
    const threadable = conversation.isChannel && !inThread && !thread && !entry.notice;
    return h(
      "article.message",
      { class: classes.filter(Boolean).join(" "), "data-id": entry.id, tabindex: -1 },
      parent && state.quote && quote(app, conversation, parent, state.quote),
      state.continues ? time(entry) : [avatar(entry.nick, entry.agent), byline(entry)],
      h(
        ".body",
        {},
        body,
        fileList(app, entry.files),
        state.requests.length > 0 &&
          h(
            ".requests",
            {},
            state.requests.map((each) => requestChip(app, each)),
          ),
        state.thread && threadLink(app, conversation, state.thread),
      ),
      h(
        ".actions",
        {},
        threadable &&
          iconButton("thread", "Start a thread", () => askForThread(app, conversation, entry)),
        iconButton("copy", "Copy text", async () => app.toast(`${await copy(entry.text, body)}.`)),
        entry.nick === app.session.nick &&
          iconButton("close", "Delete message", () => askToDelete(app, conversation, entry)),
      ),
    );
  };
  return { key: entry.id, state, build };
}

/**
 * @param {App} app
 * @param {import("../model/outbox.js").Draft} draft
 */
export function draftRow(app, { key, text, uploads, error }) {
  const nick = app.session.nick;
  const discard = button(".quiet", () => app.outbox.drop(key), "Discard");
  const isUploading = uploads.some(({ isRunning }) => isRunning);
  // In coarse steps, since the row is built again at each.
  const percents = uploads.map(({ percent, stored }) => (stored ? 100 : percent - (percent % 10)));
  const retry = button(".quiet", () => app.outbox.retry(key), "Try again");
  const build = () =>
    h(
      "article.message.draft",
      {},
      avatar(nick, false),
      h("header", {}, h("strong", {}, nick), !error && h("span.muted", {}, "Sending…")),
      h(
        ".body",
        {},
        h(".rich", {}, h("p", {}, text)),
        uploads.map(({ name }, at) =>
          h("p.muted.name", {}, !error && `${percents[at]}% of `, name),
        ),
        isUploading && discard,
        error && h("p.problem", {}, `Not sent: ${error}`, retry, discard),
      ),
    );
  return { key, state: [error, isUploading, percents], build };
}

/** @param {Entry} entry */
const gist = ({ caption, files }) =>
  [caption.text, ...files.map(({ name }) => name)].join(" ").trim().slice(0, QUOTE_CHARACTERS);

/** @type {(app: App, conversation: Conversation, entry: Entry) => void} */
function askToDelete(app, { name }, entry) {
  const remove = () => {
    dialog.close();
    app.chats.command("REDACT", name, entry.id).catch(app.failed);
  };
  const content = h(
    ".asking",
    {},
    h("h2", {}, "Delete this message?"),
    h("p", {}, gist(entry)),
    h("p.muted", {}, "It leaves history. People and agents who have read it may still have it."),
    h(
      ".buttons",
      {},
      button("", () => dialog.close(), "Keep"),
      button(".primary", remove, "Delete"),
    ),
  );
  const dialog = openDialog("Delete the message", content);
}

/** @param {Entry} entry */
function time(entry) {
  const moment = new Date(entry.time);
  return h(
    "time",
    { datetime: moment.toISOString(), title: moment.toLocaleString() },
    clock(entry.time),
  );
}

/** @param {Entry} entry */
function byline(entry) {
  const kind = entry.agent ? "agent" : entry.bot && "bot";
  return h(
    "header",
    {},
    h("strong", {}, entry.nick),
    kind && h("span.kind", {}, kind),
    time(entry),
  );
}

/**
 * @param {App} app
 * @param {Conversation} conversation
 * @param {Entry} parent
 * @param {{nick: string, text: string}} quoted
 */
function quote(app, conversation, parent, { nick, text }) {
  const show = () => app.showMessage(conversation.name, parent.id).catch(app.failed);
  return button(".quote", show, h("strong", {}, nick), h("span", {}, text));
}

/**
 * @param {App} app
 * @param {Conversation} conversation
 * @param {{name: string, replies: number, closed: boolean, unread: number}} thread
 */
function threadLink(app, conversation, { name, replies, closed, unread }) {
  return button(
    ".thread-link",
    () => app.show(conversation, { thread: name }),
    icon("thread"),
    h("strong", {}, name),
    h("span.muted", {}, counted(replies, "reply", "replies"), closed && ", closed"),
    unread > 0 && h("span.badge", {}, `${unread} new`),
  );
}
