/** The fields of Middy's request that decide how an invocation ends. */
export interface MiddyState {
  response: unknown;
  error: unknown;
  earlyResponse?: unknown;
}

/** Sees, and may replace, what is written to a field. Setters that were there before still get their turn. */
export function onWrite(
  request: MiddyState,
  name: keyof MiddyState,
  write: (value: unknown) => unknown,
): void {
  const earlier = Object.getOwnPropertyDescriptor(request, name);
  let stored = request[name];
  Object.defineProperty(request, name, {
    get: earlier?.get ?? (() => stored),
    set(value: unknown) {
      stored = write(value);
      earlier?.set?.call(request, stored);
    },
  });
}

/** Ends the hold, and resolves to the response to send. */
export type Leave = (response: unknown, failed: boolean, timedOut?: boolean) => Promise<unknown>;

/**
 * Middy skips our `after` and `onError` when another hook answers early or an `onError` throws.
 * Both show as writes to the request, so this calls `leave` from there.
 */
export function watchExits(request: MiddyState, leave: Leave): void {
  let answered = false;
  let failed = false;

  onWrite(request, "error", (value) => {
    const error = Object(value) as { name?: string; cause?: { package?: string }; originalError?: unknown };
    if (!failed) {
      failed = true;
      // Read now, because error handlers replace it.
      if (error.name === "TimeoutError" && error.cause?.package === "@middy/core") leave(value, true, true);
    } else if (error !== value || [value, error.originalError].includes(request.error)) {
      // Middy's own write, after an `onError` threw. It throws next, so the release cannot be awaited.
      leave(value, true);
    }
    return value;
  });

  onWrite(request, "response", (value) => {
    if (!("earlyResponse" in request) || value !== request.earlyResponse) {
      answered = true;
      return value;
    }
    // Middy returns this promise, so the invocation waits for the release. A lock further out sees it as the
    // early response, and waits for it in turn.
    const leaving: Promise<unknown> = Promise.resolve(value).then(
      async (early) => {
        // Where the handler never ran, as for a warm-up, there is no work for `minHold` to remember.
        const response = await leave(early, failed || !answered);
        if (failed && response === undefined) throw request.error;
        // For the `requestEnd` plugin hook.
        if (request.response === leaving) request.response = response;
        return response;
      },
      async (error: unknown) => {
        await leave(error, true);
        throw error;
      },
    );
    // A hook that writes the response and then throws makes Middy drop this promise.
    leaving.catch(() => {});
    request.earlyResponse = leaving;
    return leaving;
  });
}
