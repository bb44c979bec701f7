import { useStore } from "../../support/store.js";

export const calling = (batch, ...inputs) => inputs.map((input) => () => batch(input));
export const upTo = (length) => Array.from({ length }, (_, index) => index);

export const failed = (applied) => ({
  name: "LockBatchError",
  code: "LOCK_BATCH_FAILED",
  statusCode: 500,
  applied,
});

/** A store for the test file, and the means to form batches in it. All lock the key "a". */
export function useBatches() {
  const store = useStore();

  /** A batch that doubles its inputs and notes each group that its work was given. */
  function doubling(options = {}, { locks = store.locks, batches = [], work = undefined } = {}) {
    const call = locks.batch(
      { name: "double", key: "a", captures: [], wait: "1m", ...options },
      (inputs, lease) => {
        batches.push(inputs);
        return work ? work(inputs, lease) : inputs.map((input) => 2 * input);
      },
    );
    return Object.assign(call, { batches });
  }

  /** Queues the calls behind a holder, who then leaves. Resolves to their results or errors. */
  async function together(starts) {
    const holder = await store.locks.acquire("a");
    const calls = [];
    for (const start of starts) {
      calls.push(start().catch((error) => error));
      await store.queued("a", calls.length);
    }
    await holder.release();
    return Promise.all(calls);
  }

  /** A transaction on the key "a". Each `work` has a name of its own, unless `options` give one. */
  function transaction(options, work, locks = store.locks) {
    return locks.transaction({ name: String(work), key: "a", captures: [], wait: "1m", ...options }, work);
  }

  return { store, doubling, transaction, together };
}
