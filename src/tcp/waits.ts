type SendWait<Answer> = (replicas: number, ms: number) => Promise<Answer>;

/**
 * WAIT blocks its connection, so one for each script would let only one pass for each trip to the replica.
 * All that ask while one is out share the next, which is sent behind their scripts.
 */
export function sharedWaits<Answer>(send: SendWait<Answer>): SendWait<Answer> {
  const unsent = new Map<string, Promise<Answer>>();
  let last: Promise<unknown> = Promise.resolve();
  return (replicas, ms) => {
    const terms = `${replicas} ${ms}`;
    const shared = unsent.get(terms);
    if (shared) return shared;
    const wait = last.then(() => {
      unsent.delete(terms);
      return send(replicas, ms);
    });
    unsent.set(terms, wait);
    last = wait.catch(() => {});
    return wait;
  };
}
