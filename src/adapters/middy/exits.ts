import { type MiddyState, onWrite } from "./request.js";

/** "skipped": another middleware answered in the handler's place. "timedOut": the handler is still running. */
export type Exit = "returned" | "skipped" | "threw" | "timedOut";

/** Ends the run, and resolves to the response to send. */
export type EndRun = (exit: Exit, response?: unknown) => Promise<unknown>;

interface MiddyError {
  name?: string;
  cause?: { package?: string };
  originalError?: unknown;
}

/**
 * Middy skips our `after` and `onError` when another hook answers early or an `onError` throws.
 * Both show as writes to the request, so this calls `onExit` from there.
 */
export function watchExits(request: MiddyState, onExit: EndRun): void {
  let exit: Exit = "skipped";

  onWrite(request, "error", (value) => {
    const error = Object(value) as MiddyError;
    if (exit !== "threw") {
      exit = "threw";
      // Read now, because error handlers replace it.
      if (error.name === "TimeoutError" && error.cause?.package === "@middy/core") onExit("timedOut");
    } else if (isThrownByOnError(value, request.error)) {
      // Middy throws next, so the release cannot be awaited.
      onExit("threw");
    }
    return value;
  });

  onWrite(request, "response", (value) => {
    removeTrap(request);
    if ("earlyResponse" in request && value === request.earlyResponse) return exitEarly(value);
    if (exit === "skipped") exit = "returned";
    return value;
  });

  /**
   * Middy returns this promise, so the invocation waits for the release. A lock further out sees it as the
   * early response, and waits for it in turn.
   */
  function exitEarly(earlyResponse: unknown): Promise<unknown> {
    const exiting: Promise<unknown> = Promise.resolve(earlyResponse).then(
      async (early) => {
        const response = await onExit(exit, early);
        if (exit === "threw" && response === undefined) throw request.error;
        // For the `requestEnd` plugin hook.
        if (request.response === exiting) request.response = response;
        return response;
      },
      async (error: unknown) => {
        await onExit("threw");
        throw error;
      },
    );
    // A hook that writes the response and then throws makes Middy drop this promise.
    exiting.catch(() => {});
    request.earlyResponse = exiting;
    return exiting;
  }
}

/** Tells Middy's own write, after an `onError` threw, from that of an error handler which replaces the error. */
function isThrownByOnError(written: unknown, current: unknown): boolean {
  const isObject = Object(written) === written;
  // Middy puts the earlier error on any other object that was thrown.
  return !isObject || written === current || (written as MiddyError).originalError === current;
}

/**
 * The lease may be lost while a later middleware's `before` runs. Middy looks for an early response after each
 * `before`, so one that throws when it is read keeps the handler from starting, and leads to the `onError` hooks.
 */
export function skipHandlerIfLost(request: MiddyState, signal: AbortSignal): void {
  signal.throwIfAborted();
  const setTrap = (): void => {
    if ("earlyResponse" in request) return;
    Object.defineProperty(request, "earlyResponse", {
      configurable: true,
      get() {
        throw signal.reason;
      },
      set(value: unknown) {
        removeTrap(request);
        request.earlyResponse = value;
      },
    });
  };
  signal.addEventListener("abort", setTrap);
  // Middy writes a response when the handler has ended, and before the first `onError`.
  onWrite(request, "response", (value) => {
    signal.removeEventListener("abort", setTrap);
    return value;
  });
}

function removeTrap(request: MiddyState): void {
  if (Object.getOwnPropertyDescriptor(request, "earlyResponse")?.get) delete request.earlyResponse;
}
