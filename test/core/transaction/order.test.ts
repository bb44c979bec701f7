// Where an input's outcome depends on those before it in its batch, it is the one that it would have had after them.
import { field } from "lockstile";
import { expect, test } from "vitest";
import { calling, useBatches } from "../batch/support.js";

const { store, transaction, together } = useBatches();

function act(steps, tx) {
  for (const [method, ...words] of steps.split("; ").map((step) => step.split(" "))) {
    if (method === "set") tx.set(field("cart", words[0]), 1);
    else if (method === "delete") tx.delete(field("cart", words[0]));
    else tx.write([method, ...words]);
  }
  return "done";
}

test.each([
  ["keeps its expiry while it has a field", "a x", ["delete x", "set c; delete a"], true],
  ["keeps it where a command deletes the old field", "a", ["set c; HDEL cart a"], true],
  ["that was emptied does not pass its expiry on to the next record", "a", ["delete a", "set a"], false],
])("a hash %s", async (_, fields, inputs, expires) => {
  for (const name of fields.split(" ")) await store.redis.hset("cart", { [name]: 1 });
  await store.redis.expire("cart", 3600);
  await together(calling(transaction({}, act), ...inputs));
  expect([await store.redis.hlen("cart"), (await store.redis.ttl("cart")) > 0]).toEqual([1, expires]);
});

test("an input is not refused for a write before it that never lands", async () => {
  await store.redis.set("full", "9223372036854775807");
  const results = await together(calling(transaction({}, act), "SET k text; INCR full", "RPUSH k item"));
  expect([results, await store.redis.lrange("k", 0, -1)]).toMatchObject([[{ applied: 0 }, "done"], ["item"]]);
});

test("a repeat gets its result, although what it reads has since become unreadable", async () => {
  const options = { read: (steps) => (steps === "INCR sold" ? ["k"] : []), once: { id: (steps) => steps } };
  const results = await together(
    calling(transaction(options, act), "INCR sold", "RPUSH k item", "INCR sold"),
  );
  expect([results, await store.redis.get("sold")]).toEqual([["done", "done", "done"], "1"]);
});
