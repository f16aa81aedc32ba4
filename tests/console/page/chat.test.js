import assert from "node:assert/strict";
import { test } from "node:test";

import { addressIn, hashOf } from "../../../culture/console/page/model/address.js";
import { commandIn, unescaped } from "../../../culture/console/page/model/commands.js";
import { Conversation } from "../../../culture/console/page/model/conversation.js";
import { endsInCode, withFences } from "../../../culture/console/page/model/fences.js";
import { nameFrom } from "../../../culture/console/page/model/naming.js";
import { Unread } from "../../../culture/console/page/model/unread.js";

test("an address comes back as it was, and a login link is none", () => {
  const address = { page: "chat", in: "#a&page=b ü+%", thread: "t" };
  assert.deepEqual(addressIn(hashOf({ ...address, msgid: null })), address);
  assert.equal(addressIn("#/digest?page=tasks").page, "digest");
  assert.equal(addressIn("#account=ori&token=x"), null);
});

test("a slash and a word are a command, and a path or a comment is not", () => {
  assert.deepEqual(commandIn(" /MSG bob a\nb"), { name: "msg", argument: "bob a\nb" });
  assert.equal(commandIn("/ msg bob secret").name, "");
  for (const text of ["/etc/hosts is wrong", "// why", "/* why */", "a /msg"]) {
    assert.equal(commandIn(text), null);
    assert.equal(unescaped(text), text);
  }
  assert.equal(unescaped("//msg is a command"), "/msg is a command");
});

test("a thread's name is readable", () => {
  assert.equal(nameFrom("@bob Größe prüfen"), "grosse-prufen");
  assert.equal(nameFrom("It's Łódź, again"), "its-lodz-again");
  assert.equal(nameFrom("検索"), "thread");
});

test("whatever is pasted between two fences is the whole of one block", () => {
  const parts = ["a", "py", "\n", "\n\n", "`", "```", "````", "\n```\n", "  ", "$&"];
  let seed = 7;
  const pick = () => parts[(seed = (seed * 48271) % 2147483647) % parts.length];
  for (let round = 0; round < 500; round++) {
    const code = `x${Array.from({ length: 6 }, pick).join("")}\ny${pick()}`;
    const text = withFences(`see \`\`\`${code}\`\`\``, [code]);
    const [, fence, inside] = /^see \n(`+)\n(.*)\n\1$/s.exec(text);
    assert.equal(inside, code);
    assert.ok(!code.includes(fence) && !endsInCode(text));
  }
});

test("pasted prose, lists and requests get no fence", () => {
  for (const text of [
    "One.\nTwo.",
    "- a\n  more\n- b",
    "@bot fix it:\n  a;\n  b;",
    "Hi\n```\n  a;\n```",
  ])
    assert.equal(withFences(text, [text]), text);
});

const line = (number) => ({
  tags: { msgid: `m${number}`, time: new Date(1000 * (number + 1)).toISOString() },
  nick: "bob",
  command: "PRIVMSG",
  params: ["#c", String(number)],
});

test("an excerpt that is read on joins the present, with nothing lost or doubled", async () => {
  const all = Array.from({ length: 420 }, (_, number) => line(number));
  const ask = async (_verb, subcommand, _target, reference) => {
    const at = Number(reference.slice("msgid=m".length));
    const start = { LATEST: 320, AROUND: at - 50, AFTER: at + 1 }[subcommand];
    return all.slice(start, start + 100);
  };
  const conversation = new Conversation({ ask, nick: "ori" }, "#c");
  await conversation.loadLatest();
  const excerpt = await conversation.excerpt("m60");
  const ends = [];
  for (let page = 0; page < 3; page++) ends.push(await conversation.extend(excerpt));
  assert.deepEqual(ends, [false, false, true]);
  const texts = conversation.outline.messages.map(({ text }) => text);
  assert.deepEqual(
    texts,
    all.slice(10).map(({ params }) => params[1]),
  );
});

test("changes that come together are counted with one question", async () => {
  const asked = [];
  const row = JSON.stringify({ unread: 300, mentions: 1, read: "1970-01-01T00:00:00.000Z" });
  const ask = async (...words) => {
    asked.push(words);
    return [{ command: "UNREAD", params: ["#c", "Auth", row] }];
  };
  const [conversation, counted] = [{ name: "#c" }, Promise.withResolvers()];
  const unread = new Unread({ ask }, {}, counted.resolve);
  for (const part of ["auth", "*", "auth"]) unread.recount(conversation, part);
  await counted.promise;
  assert.deepEqual(asked, [["UNREAD", "#c"]]);
  assert.deepEqual(unread.tally(conversation, "AUTH"), { count: 300, urgent: true });
});
