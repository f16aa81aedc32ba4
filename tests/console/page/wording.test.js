import assert from "node:assert/strict";
import { test } from "node:test";
import { bytes, counted, dollars, elapsed } from "../../../culture/console/page/views/wording.js";

test("a cost under a cent is not shown as nothing", () => {
  assert.deepEqual([0, 0.004, 1.5].map(dollars), ["$0.00", "<$0.01", "$1.50"]);
});

test("only one of a thing is singular", () => {
  const said = [0, 1, 2].map((count) => counted(count, "reply", "replies"));
  assert.deepEqual(said, ["0 replies", "1 reply", "2 replies"]);
});

test("the time that has passed is rounded down", (context) => {
  context.mock.method(Date, "now", () => 0);
  const said = [59, 60, 7199, 7200].map((seconds) => elapsed(-1000 * seconds));
  assert.deepEqual(said, ["under a minute", "1 min", "119 min", "2 h"]);
});

test("a size is given in the unit that keeps it short", () => {
  const sizes = [0, 1023, 1536, 20_000, 2 ** 20 - 1, 50 * 2 ** 20];
  assert.deepEqual(sizes.map(bytes), ["0 B", "1023 B", "1.5 KiB", "20 KiB", "1 MiB", "50 MiB"]);
});
