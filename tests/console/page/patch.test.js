import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { deflateSync } from "node:zlib";
import { Colours } from "../../../culture/console/page/model/colours.js";
import {
  MAX_PATCH_BYTES,
  filesIn,
  unpacked,
  visible,
} from "../../../culture/console/page/model/patch.js";

function partsOf(patch, version = 1) {
  const slices = deflateSync(patch)
    .toString("base64")
    .match(/.{1,10}/g);
  return slices.map((data, at) => ({ version, part: at + 1, parts: slices.length, data }));
}

// What real git says of the change from the files `before` to those `after`.
function diffOf(context, before, after, renames = {}) {
  const cwd = mkdtempSync(join(tmpdir(), "culture-"));
  context.after(() => rmSync(cwd, { recursive: true }));
  const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1" };
  const git = (...words) => execFileSync("git", words, { cwd, env, encoding: "utf8" });
  const tree = (files) => {
    for (const [name, text] of Object.entries(files))
      if (text === null) rmSync(join(cwd, name));
      else writeFileSync(join(cwd, name), text);
    git("add", "-A");
    return git("write-tree").trim();
  };
  git("init", "-q", "-b", "main");
  const old = tree(before);
  for (const [from, to] of Object.entries(renames)) renameSync(join(cwd, from), join(cwd, to));
  return filesIn(git("diff-tree", "-r", "--find-renames", "--binary", old, tree(after)));
}

test("only the latest version's parts are unpacked", async () => {
  const rows = [...partsOf("old").slice(0, 1), ...partsOf("né 🌙\n".repeat(9000), 2)];
  assert.deepEqual(await unpacked(rows), { patch: "né 🌙\n".repeat(9000), masked: false });
  assert.equal((await unpacked([])).patch, "");
});

test("a diff that is incomplete, damaged or too large is refused", async () => {
  const whole = (data) => [{ version: 1, part: 1, parts: 1, data }];
  await assert.rejects(unpacked(partsOf("a patch of some length").slice(0, -1)), /damaged/);
  await assert.rejects(unpacked(whole("!")), /damaged/);
  const large = deflateSync(Buffer.alloc(MAX_PATCH_BYTES + 1)).toString("base64");
  await assert.rejects(unpacked(whole(large)), /too large/);
});

test("each kind of change is named, whatever the file is called", (context) => {
  const files = diffOf(
    context,
    { "a b c": "1\n", gone: "2\n", "old é": "3\n" },
    { "a b c": "4\n", gone: null, 'q"\t\\é': "", picture: "\0\x01" },
    { "old é": "new name" },
  );
  assert.deepEqual(
    files.map(({ oldPath, path, status, binary }) => [oldPath, path, status, binary]),
    [
      ["a b c", "a b c", "changed", false],
      ["gone", "gone", "deleted", false],
      ["old é", "new name", "renamed", false],
      ["picture", "picture", "added", true],
      ['q"\t\\é', 'q"\t\\é', "added", false],
    ],
  );
});

test("each line has its own text and number, even one that looks like a header", (context) => {
  const words = ["", "-- a/x", "++ b/x", "@@ -1 +1 @@", "diff --git a/x b/x", "\\", "é\r", "x"];
  let seed = 7;
  const random = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
  const word = () => words[random(words.length)];
  const [before, after] = [{}, {}];
  for (let name = 0; name < 30; name++) {
    const lines = Array.from({ length: 60 }, word);
    before[name] = lines.join("\n");
    after[name] = ["new", ...lines.map((line) => (random(12) ? line : word()))].join("\n");
  }
  const files = diffOf(context, before, after);
  assert.equal(files.length, 30);
  for (const { path, lines, added } of files) {
    assert.ok(added > 0);
    for (const line of lines) {
      if (line.before) assert.equal(line.text, before[path].split("\n")[line.before - 1]);
      if (line.after) assert.equal(line.text, after[path].split("\n")[line.after - 1]);
    }
  }
});

test("characters that hide are spelled out", () => {
  assert.equal(visible("a\u202eb\x1b\t\r"), "a<U+202E>b<U+1B>\t␍");
});

test("colours are used only if their text is the line's own", () => {
  const [file] = filesIn("diff --git a/a.py b/a.py\n@@ -0,0 +1,2 @@\n+if ```\n+two\n");
  const asked = [];
  const tree = [["pre", {}, ["span", { class: "keyword" }, "if"], " ```\nother\n"]];
  const colours = new Colours(file, ({ text }) => asked.push(text) && tree);
  assert.deepEqual(colours.of(file.lines[1]), [
    ["keyword", "if"],
    ["", " ```"],
  ]);
  assert.equal(colours.of(file.lines[2]), undefined);
  assert.deepEqual(asked, ["````py\nif ```\ntwo\n````"]);
});
