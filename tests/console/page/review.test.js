import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as settle } from "node:timers/promises";
import { DATA } from "../../../culture/console/page/irc/tags.js";
import { Fetched } from "../../../culture/console/page/model/fetched.js";
import { Records } from "../../../culture/console/page/model/records.js";
import { Tasks, needsPerson } from "../../../culture/console/page/model/tasks.js";
import { Undo } from "../../../culture/console/page/model/undo.js";

const nothing = () => {};
const working = (msgid) => ({ agent: "a", msgid, state: "working", may: ["show"] });
const step = (index, state = "done") => ({ agent: "a", request: "m", index, state });

// A session and the tables, in one. `rowsFor` answers a listing.
function server(rowsFor) {
  const its = { asked: [], loads: 1, requests: new Map(), agents: new Map() };
  its.watch = (_, listener) => (its.push = listener);
  its.exchange = async ([line]) => its.asked.push(line) && [];
  its.ask = async (verb, ...words) => {
    its.asked.push(verb);
    const rows = rowsFor(Object.fromEntries(words.map((word) => word.split("="))));
    return [...rows.map((row) => ({ tags: { [DATA]: JSON.stringify(row) } })), { params: ["*"] }];
  };
  return its;
}

test("a long record is read from its end, and a pushed step replaces its row", async () => {
  const all = Array.from({ length: 450 }, (_, at) => step(at + 1, at < 449 ? "done" : "running"));
  const its = server(({ last, after, limit }) =>
    last ? all.slice(-last) : all.slice(after).slice(0, limit),
  );
  const records = new Records(its, its, nothing);
  const record = records.open(working("m"));
  await settle();
  assert.deepEqual([record.steps.length, record.running.index], [200, 450]);
  await records.earlier(record);
  await records.earlier(record);
  assert.deepEqual(record.steps, all);
  its.push(step(450));
  assert.deepEqual([record.steps.length, record.running], [450, undefined]);
});

test("a record is subscribed to once for each connection", async () => {
  const its = server(() => []);
  const records = new Records(its, its, nothing);
  for (its.loads of [1, 1, 2, 2]) {
    records.open(working("m"));
    await settle();
  }
  assert.deepEqual(its.asked, ["SUBSCRIBE", "STEPS", "SUBSCRIBE", "STEPS"]);
});

test("glances stay within the server's limit, and those that have ended make room", () => {
  const its = server(() => []);
  const records = new Records(its, its, nothing);
  for (let at = 0; at < 20; at++) its.requests.set(`a ${at}`, working(String(at)));
  assert.equal([...its.requests.values()].filter((row) => records.glance(row)).length, 15);
  its.requests.get("a 0").state = "done";
  assert.ok(records.glance(working("19")));
  assert.deepEqual(its.asked.slice(15), ["UNSUBSCRIBE", "SUBSCRIBE"]);
});

test("an undo is not sent again until the row shows it", async (context) => {
  context.mock.method(globalThis, "setTimeout", nothing);
  const sent = [];
  const undo = new Undo(async (...order) => sent.push(order) && "Undid it.", nothing);
  const row = (undone) => ({ agent: "a", number: 7, changes: { undone } });
  await Promise.all([undo.toggle(row(false)), undo.toggle(row(true))]);
  await undo.toggle(row(false));
  assert.deepEqual([sent, undo.reply], [[["a", "!undo 7"]], "Undid it."]);
  assert.equal(undo.isBusy(row(true)), false);
});

test("a late answer about an earlier subject is ignored", async () => {
  const [fetched, slow] = [new Fetched(nothing), Promise.withResolvers()];
  fetched.of("one", 1, () => slow.promise);
  fetched.of("two", 1, async () => 2);
  await settle();
  slow.resolve(1);
  await settle();
  assert.equal(fetched.of("two", 1, assert.fail), 2);
});

test("a task that closed during a lost connection is no longer listed as open", async () => {
  let open = [1, 2].map((number) => ({ server: "spark", number, state: "working" }));
  const its = server(({ state }) => (state === "open" ? open : []));
  const tasks = new Tasks(its, its, nothing);
  const numbers = async () => tasks.all && (await settle(), tasks.all.map(({ number }) => number));
  assert.deepEqual(await numbers(), [1, 2]);
  [open, its.loads] = [open.slice(1), 2];
  assert.deepEqual(await numbers(), [2]);
});

test("two clicks act on a task once", async () => {
  const its = server(() => []);
  const [tasks, task] = [new Tasks(its, its, nothing), { server: "spark", number: 1 }];
  await Promise.all([tasks.act(task, "drop"), tasks.act(task, "drop")]);
  assert.equal(its.asked.length, 1);
});

test("a ready task needs a person only if it could not be accepted", () => {
  const needs = (cause) => needsPerson({ state: "ready", cause, pending: null });
  assert.deepEqual(["", "no_change", "in_the_way"].map(needs), [false, false, true]);
});
