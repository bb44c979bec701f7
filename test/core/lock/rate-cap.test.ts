import { expect, test } from "vitest";
import { failure } from "../../support/promises.js";
import { useStore } from "../../support/store.js";

const store = useStore();

test("under a limit, work that throws keeps its minHold, so a partner who refuses is not called more often", async () => {
  let calls = 0;
  const callPartner = () =>
    store.locks.run("partner", { limit: 2, minHold: "1m", wait: 0 }, () => {
      calls++;
      throw new Error("429");
    });
  const codes = [];
  for (let count = 0; count < 4; count++) codes.push((await failure(callPartner())).code);
  expect([calls, codes]).toEqual([2, [undefined, undefined, "LOCK_BUSY", "LOCK_BUSY"]]);
});
