interface Storage {
  snapshot(): <Result>(action: () => Result) => Result;
}

interface Runtime {
  AsyncLocalStorage?: Storage;
  process?: { getBuiltinModule?(name: string): { AsyncLocalStorage?: Storage } | undefined };
}

/** Binds a function to the async context of this moment. A runtime without `AsyncLocalStorage` has none. */
export function inCurrentContext<Args extends unknown[], Result>(
  action: (...args: Args) => Result,
): (...args: Args) => Result {
  // Not imported, since the edge's bundlers refuse Node's modules. Vercel has it as a global.
  const runtime = globalThis as unknown as Runtime;
  const storage =
    runtime.AsyncLocalStorage ?? runtime.process?.getBuiltinModule?.("node:async_hooks")?.AsyncLocalStorage;
  const run = storage?.snapshot();
  return run ? (...args) => run(() => action(...args)) : action;
}
