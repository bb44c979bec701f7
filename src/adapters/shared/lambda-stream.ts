import type { Run } from "../../core/lock/run.js";
import { type BodyReader, HeldBody } from "./body.js";
import { isResponse } from "./once/thrown.js";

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

/** Makes a result's stream end the run. Gives nothing for a result that has none to send. */
export function holdResult(run: Run, result: unknown): { answer: unknown; body: HeldBody } | undefined {
  // A handler that ends in `return fetch(…)` does not send that body.
  const reader = !isResponse(result) && !run.lease.signal.aborted && readerOf(result);
  if (!reader) return undefined;
  const body = new HeldBody(run, reader, { outlivesClient: false });
  const isWeb = "getReader" in (bodyOf(result) as Stream);
  return { answer: withBody(result, isWeb ? body.stream : toNodeStream(body.stream)), body };
}

/** Middleware further out may expect the kind of stream that the handler gave. */
function toNodeStream(stream: ReadableStream): unknown {
  const { Readable } = process.getBuiltinModule("node:stream");
  // An error that comes before anybody reads would otherwise end the process.
  return Readable.fromWeb(stream as never).on("error", () => {});
}
