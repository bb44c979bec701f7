import { expect, test } from "vitest";
import { gate } from "../../support/promises.js";
import { startProxy } from "../../support/proxy.js";
import { useBatches } from "./support.js";

const { store, doubling } = useBatches();

test("a holder whose grant was lost on its way gets the same inputs again", async () => {
  const proxy = await startProxy(store);
  const released = gate();
  proxy.once("combine", ({ pass }) => pass());
  // Its next ask is granted, and only a second copy of that is answered.
  proxy.always("combine", ({ apply, pass }) => released.then(apply).then(pass));
  const holder = await store.locks.acquire("a");
  const batches = [];
  const first = doubling({}, { batches, locks: proxy.locks })(1);
  await store.queued("a", 1);
  const second = doubling({}, { batches })(2);
  await store.queued("a", 2);
  await holder.release();
  released.open();
  expect([await Promise.all([first, second]), batches]).toEqual([[2, 4], [[1, 2]]]);
});
