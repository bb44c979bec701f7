// A reader that arrives after a waiting writer queues behind it, so give readers a `wait` that covers a
// rebuild.
import type { Locks } from "lockstile";

declare const locks: Locks;

export const readCatalogue = <Result>(read: () => Promise<Result>) =>
  locks.run("catalogue", { mode: "shared", wait: "1m" }, read);

export const rebuildCatalogue = (rebuild: (signal: AbortSignal) => Promise<void>) =>
  locks.run("catalogue", { wait: "1m" }, (lease) => rebuild(lease.signal));
