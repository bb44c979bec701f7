/** Starts the calls one by one behind a holder of the key, and lets it go. An error stands for its call's result. */
export async function inLine(store, key, calls) {
  const holder = await store.locks.acquire(key);
  const results = [];
  for (const call of calls) {
    results.push(call().catch((error) => error));
    await store.queued(key, results.length);
  }
  await holder.release();
  return Promise.all(results);
}

/** How many inputs of batches wait without a ticket on this server, under any key or prefix. */
export async function countFollowers(redis) {
  const keys = await redis.keys("*:inbox-state:*");
  const states = await Promise.all(keys.map((key) => redis.get(key)));
  return states.reduce((count, state) => count + Number(state?.split(" ")[6] ?? 0), 0);
}
