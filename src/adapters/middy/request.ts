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
