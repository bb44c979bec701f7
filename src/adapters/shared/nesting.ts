// The handler of two web locks sees only the inner lease, which must therefore end when the outer one is lost.
import type { Run } from "../../core/lock/run.js";
import type { Lease } from "../../core/types.js";
import type { Awaitable } from "./options.js";

/** For each request whose handler is running, its innermost lease and the adapter that took it. */
const innermost = new WeakMap<object, { lease: Lease; adapter: object }>();

export interface Nesting {
  /** The run, whose lease ends with the one around it. */
  tie(run: Run): Run;
  /** Calls the handler. Locks that it takes for the same request are inside `lease`. */
  around<Answer>(lease: Lease, handle: () => Awaitable<Answer>): Promise<Answer>;
}

export function nestingOf(request: object, adapter: object): Nesting {
  const found = innermost.get(request);
  // Tests often give one request to several calls of one handler.
  const outer = found?.adapter === adapter ? undefined : found;
  return {
    tie: (run) => (outer ? endingWith(outer.lease, run) : run),
    async around(lease, handle) {
      innermost.set(request, { lease, adapter });
      try {
        return await handle();
      } finally {
        if (outer) innermost.set(request, outer);
        else innermost.delete(request);
      }
    },
  };
}

function endingWith(outer: Lease, run: Run): Run {
  // Also at each use of the lease, since a frozen process wakes up before its timers fire.
  function follow(): Lease {
    if (outer.signal.aborted) void run.abandon("the lock around it was lost");
    return run.lease;
  }
  outer.signal.addEventListener("abort", follow);
  const lease: Lease = {
    ...run.lease,
    get signal() {
      return follow().signal;
    },
    commit: (commands, options) => follow().commit(commands, options),
  };
  return { ...run, lease };
}
