import assert from "node:assert/strict";
import { test } from "node:test";

import { DATA } from "../../../culture/console/page/irc/tags.js";
import { wholeAction } from "../../../culture/console/page/model/actions.js";
import { Inbox } from "../../../culture/console/page/model/inbox.js";
import { Work } from "../../../culture/console/page/model/work.js";

const line = (command, row) => ({ command, params: [], tags: { [DATA]: JSON.stringify(row) } });
const request = (msgid, state, may = []) => ({ agent: "a", msgid, state, attempt: 1, may });
const approval = { agent: "a", id: "1", verdict: "open", may: ["approve"] };

async function connected(tables) {
  const asked = [];
  const ask = async (verb, ...words) => {
    asked.push([verb, ...words].join(" "));
    return [...(tables[verb] ?? []).map((row) => line(verb, row)), { params: ["*"] }];
  };
  tables.AGENTS = [{ agent: "a", online: true, may: [] }];
  const work = new Work({ ask }, () => {});
  await work.load();
  return { work, asked, inbox: new Inbox(work, { nick: "ori" }) };
}

test("the messages of one drawing are looked up together, and once", async () => {
  const { work, asked } = await connected({});
  asked.length = 0;
  for (const msgid of ["x", "y", "x"]) work.requestsOf(msgid);
  await new Promise(setImmediate);
  assert.deepEqual(asked, ["REQUESTS msgid=x,y limit=500"]);
});

test("what ended while the connection was down does not stay open", async () => {
  const tables = { APPROVALS: [approval], REQUESTS: [request("x", "working")] };
  const { work, inbox } = await connected(tables);
  assert.deepEqual([inbox.count, work.requests.size], [1, 1]);
  tables.APPROVALS = tables.REQUESTS = [];
  await work.load();
  assert.deepEqual([inbox.count, work.requests.size], [0, 0]);
});

test("a failure is news once, and stops counting when it is retried", async () => {
  const { work, inbox } = await connected({});
  const news = [];
  inbox.onNews = ({ kind }) => news.push(kind);
  for (const msgid of ["x", "x"]) work.hear(line("REQUEST", request(msgid, "failed", ["retry"])));
  work.hear(line("REQUEST", request("another's", "failed")));
  assert.deepEqual([news, inbox.failures], [["failure"], 1]);
  work.hear(line("REQUEST", request("x", "queued")));
  assert.equal(inbox.failures, 0);
});

test("an action that was cut is whole only with a notice that holds all of it", () => {
  const cut = { action: "echo 😀", characters: 12 };
  assert.equal(wholeAction(cut), null);
  assert.equal(wholeAction(cut, "May I? echo 😀; rm"), null);
  assert.equal(wholeAction(cut, "May I? echo 😀; rm x"), "echo 😀; rm x");
  assert.equal(wholeAction({ action: "😀", characters: 1 }), "😀");
});
