// A lease that took another's place on the context would let the handler commit after that other lock was lost.

/** For each invocation's context, the middleware whose lease is under each key. */
const owners = new WeakMap<object, Map<string, object>>();

export function checkKeyIsFree(context: object, key: string, owner: object): void {
  // Tests often give one context to several calls of one handler.
  if ((owners.get(context)?.get(key) ?? owner) === owner) return;
  throw new TypeError(
    `Two locks would put their leases at context.${key}. Give one lock an array of both keys, or give lock() another contextKey`,
  );
}

/** Returns the function that frees the key again. */
export function occupyKey(context: object, key: string, owner: object): () => void {
  const keys = owners.get(context) ?? new Map<string, object>();
  owners.set(context, keys.set(key, owner));
  return () => void keys.delete(key);
}
