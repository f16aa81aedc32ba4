import assert from "node:assert/strict";
import { resolveObjectURL } from "node:buffer";
import { test } from "node:test";
import { setImmediate as settled } from "node:timers/promises";

import { FILES } from "../../../culture/console/page/irc/tags.js";
import { filesIn, withLinks, withoutLinks } from "../../../culture/console/page/model/files.js";
import { Outbox } from "../../../culture/console/page/model/outbox.js";
import {
  MAX_KEPT_BYTES,
  MAX_PICTURE_BYTES,
  Pictures,
  isPicture,
} from "../../../culture/console/page/model/pictures.js";
import { Uploads } from "../../../culture/console/page/model/uploads.js";

const info = (number, more = {}) => ({
  id: String(number).padStart(32, "0"),
  name: "a ü.png",
  size: 3,
  type: "image/png",
  ...more,
});
const linkTo = ({ id, name }) => `https://chat.example/files/${id}/${encodeURIComponent(name)}`;
const named = (...names) => names.map((name) => ({ name, size: 200 }));

/** Uploads that end when the test says, and an outbox whose messages are listed in `sent`. */
function desk() {
  const [running, sent] = [new Map(), []];
  const upload = ({ name }, signal, progressed) =>
    new Promise((resolve, reject) => {
      signal.onabort = () => reject(signal.reason);
      running.set(name, { finish: () => resolve({ link: `link-${name}` }), reject, progressed });
    }).finally(() => running.delete(name));
  const exchange = async ([{ params }]) => sent.push(params.join(" ")) && [];
  const [uploads, outbox] = [
    new Uploads({ upload }, () => {}),
    new Outbox({ exchange }, {}, () => {}),
  ];
  const post = (place, text) => outbox.post(place, null, text, {}, uploads.take(place));
  return { running, sent, uploads, outbox, post };
}

test("what cannot be read in the tag is left out", () => {
  const listed = [info(1), null, info(2, { id: "../render" }), info(3, { name: 7 })];
  assert.deepEqual(filesIn({ [FILES]: JSON.stringify(listed) }), [info(1)]);
  for (const tag of ["", "{", "null", '"text"', "{}"])
    assert.deepEqual(filesIn({ [FILES]: tag }), []);
});

test("links are added after a text, and only they are taken off again", () => {
  const files = [info(1), info(2)];
  const links = files.map(linkTo);
  for (const text of ["", "look  here", "```\ncode\n```"])
    assert.equal(withoutLinks(withLinks(text, links), files), text);
  assert.equal(withLinks("```\ncode\n```", ["link"]), "```\ncode\n```\nlink");
  const others = [linkTo(info(3)), `${links[0]}/hidden-words`, `${links[0]}%`, `${links[0]} is it`];
  for (const text of others) assert.equal(withoutLinks(text, files), text);
});

test("a file is sent only with the draft that it was added to", async () => {
  const { running, sent, uploads, post } = desk();
  uploads.add("bob", named("secret"));
  post("#general", "hello");
  running.get("secret").finish();
  await settled();
  post("#general", "again");
  post("bob", "for you");
  await settled();
  assert.deepEqual(sent, ["#general hello", "#general again", "bob for you link-secret"]);
  assert.ok(uploads.isEmpty);
});

test("a message waits for its files, and holds up only its own conversation", async () => {
  const { running, sent, uploads, post } = desk();
  uploads.add("#a", named("log"));
  post("#a", "first");
  post("#a", "second");
  post("#b", "elsewhere");
  await settled();
  assert.deepEqual(sent, ["#b elsewhere"]);
  running.get("log").finish();
  await settled();
  assert.deepEqual(sent.slice(1), ["#a first link-log", "#a second"]);
});

test("a message is not sent without a file that failed, and can be tried again", async () => {
  const { running, sent, uploads, outbox, post } = desk();
  uploads.add("#a", named("log"));
  post("#a", "see");
  running.get("log").reject(new Error("The server is full."));
  await settled();
  const [{ key, error }] = outbox.waiting;
  assert.deepEqual([sent, error], [[], "log is not uploaded. The server is full."]);
  outbox.retry(key);
  running.get("log").finish();
  await settled();
  assert.deepEqual(sent, ["#a see link-log"]);
});

test("discarding a message stops its uploads, and lets the next one go", async () => {
  const { running, sent, uploads, outbox, post } = desk();
  uploads.add("#a", named("log"));
  post("#a", "first");
  post("#a", "second");
  outbox.drop(outbox.waiting[0].key);
  await settled();
  assert.deepEqual([running.size, sent], [0, ["#a second"]]);
});

test("two files go at once, and removing one makes room for the next", async () => {
  const { running, uploads } = desk();
  uploads.add("#a", named("one", "two", "three"));
  running.get("two").progressed(50);
  assert.deepEqual([...running.keys()], ["one", "two"]);
  uploads.remove("#a", uploads.at("#a")[0]);
  await settled();
  assert.deepEqual([...running.keys()], ["two", "three"]);
  assert.deepEqual(
    uploads.at("#a").map(({ percent }) => percent),
    [25, 0],
  );
});

test("more files than a message carries are refused together", () => {
  const { uploads } = desk();
  uploads.add("#a", named(..."123456789"));
  assert.throws(() => uploads.add("#a", named("x", "y")), /up to 10 files/);
  uploads.add("#a", named("x"));
  assert.equal(uploads.at("#a").length, 10);
});

test("only a small raster image is a picture", () => {
  assert.ok(isPicture(info(1, { size: MAX_PICTURE_BYTES })));
  assert.ok(!isPicture(info(1, { size: MAX_PICTURE_BYTES + 1 })));
  assert.ok(!isPicture(info(1, { type: "image/svg+xml" })));
});

test("a picture is fetched once, and not at all if it has left the screen", async () => {
  const fetched = [];
  const pictures = new Pictures({
    download: async ({ id }) => fetched.push(id) && new Blob(["x"]),
  });
  const [one, other] = await Promise.all([1, 1].map((n) => pictures.load(info(n), () => true)));
  assert.equal(await pictures.load(info(2), () => false), null);
  assert.deepEqual([fetched, one, resolveObjectURL(one).type], [[info(1).id], other, "image/png"]);
});

test("past the limit, the picture that was used longest ago is let go", async () => {
  const large = new Blob([new Uint8Array(MAX_KEPT_BYTES / 8)]);
  const pictures = new Pictures({ download: async () => large });
  const addresses = [];
  for (const n of [0, 1, 2, 3, 4, 5, 6, 7, 0, 8])
    addresses[n] = await pictures.load(info(n), () => true);
  assert.deepEqual(
    addresses.filter((address) => !resolveObjectURL(address)),
    [addresses[1]],
  );
  assert.equal(pictures.find(info(1)), undefined);
});
