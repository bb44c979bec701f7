type Snapshot = <Result>(action: () => Result) => Result;

interface Storage {
  snapshot?(): Snapshot;
}

interface Runtime {
  AsyncLocalStorage?: Storage;
  process?: { getBuiltinModule?(name: string): { AsyncLocalStorage?: Storage } | undefined };
}

function takeSnapshot(): Snapshot | undefined {
  // Not imported, since the edge's bundlers refuse Node's modules. Vercel has it as a global.
  const runtime = globalThis as unknown as Runtime;
  const storage =
    runtime.AsyncLocalStorage ?? runtime.process?.getBuiltinModule?.("node:async_hooks")?.AsyncLocalStorage;
  return storage?.snapshot?.();
}

/** Workers refuse a snapshot that another request has taken. */
function canEnter(snapshot: Snapshot): boolean {
  try {
    return snapshot(() => true);
  } catch {
    return false;
  }
}

/** On Workers this event, unlike a timer or a promise, carries no async context. */
const withoutContext = <Result>(action: () => Promise<Result>): Promise<Result> =>
  new Promise((resolve) => AbortSignal.timeout(0).addEventListener("abort", () => resolve(action())));

/** Binds a function to the async context of this moment, or to none where the runtime cannot return to that. */
export function inCurrentContext<Args extends unknown[], Result>(
  action: (...args: Args) => Result | Promise<Result>,
): (...args: Args) => Promise<Result> {
  const snapshot = takeSnapshot();
  return (...args) => {
    const run = async (): Promise<Result> => action(...args);
    return snapshot && canEnter(snapshot) ? snapshot(run) : withoutContext(run);
  };
}
