import type { BodyReader } from "./body.js";

/** A web stream or a Node stream: Middy sends both. */
interface Stream extends AsyncIterable<unknown>, Partial<AsyncDisposable> {
  getReader?(): BodyReader;
  destroy?(): unknown;
}

function bodyOf(result: unknown): unknown {
  return (result as { body?: unknown } | null | undefined)?.body ?? result;
}

/** Starts to read a result that is a stream, or whose `body` is. Gives nothing for any other. */
export function readerOf(result: unknown): BodyReader | undefined {
  const body = bodyOf(result) as Stream | null | undefined;
  if (typeof body?.getReader === "function") return body.getReader();
  if (typeof body?.destroy !== "function" || !body[Symbol.asyncIterator]) return undefined;
  const chunks = body[Symbol.asyncIterator]();
  // Unlike `destroy`, disposing waits for a step that is under way.
  const cancel = async (): Promise<unknown> => (body[Symbol.asyncDispose] ?? body.destroy)?.call(body);
  return { read: () => chunks.next(), cancel } as BodyReader;
}

/** The same result, with `body` in the place of its stream. */
export function withBody(result: unknown, body: unknown): unknown {
  return bodyOf(result) === result ? body : { ...(result as object), body };
}
