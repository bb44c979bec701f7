export async function listed(locks) {
  const keys = [];
  for await (const key of locks.list()) keys.push(key);
  return keys;
}

/** Takes the key if it can, and gives it back. */
export async function isFree(locks, key, options = {}) {
  const lease = await locks.tryAcquire(key, options);
  await lease?.release();
  return lease !== null;
}
