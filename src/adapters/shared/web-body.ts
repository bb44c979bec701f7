import { within } from "../../core/base/time.js";
import type { Run } from "../../core/lock/run.js";
import { HeldBody, READ_AHEAD_BYTES, sizeOf } from "./body.js";
import type { Served } from "./enter.js";
import { cloneOf } from "./rereadable.js";

/** Bounds the look at a stream that only seems to be in memory. */
const MOST_BYTES_IN_MEMORY = 32 * READ_AHEAD_BYTES;

/** Makes the response's body end the run. Gives nothing where the body has no work left to do. */
export async function holdResponse(
  run: Run,
  response: Response,
  request: Request | undefined,
): Promise<Served<Response> | undefined> {
  // Some platforms let a handler return nothing.
  if (!response?.body || (await isFinished(response)) || run.lease.signal.aborted) return undefined;
  const body = new HeldBody(run, response.body.getReader(), { outlivesClient: true });
  if (request) followClient(request, body);
  return { answer: new Response(body.stream, response), released: body.released };
}

/** Servers drop a body without cancelling it when the client has left, and when they answer HEAD. */
function followClient({ signal, method }: Request, body: HeldBody): void {
  const onGone = (): void => body.onClientGone(signal.reason);
  if (signal.aborted || method === "HEAD") onGone();
  // Deno aborts after a success too, but by then the body has ended.
  signal.addEventListener("abort", onGone);
  body.released.then(() => signal.removeEventListener("abort", onGone));
}

/**
 * Whether the body ends without waiting for any timer or I/O. This reads a clone, so that such a response goes out
 * as it is: with its length, and on Bun with the Content-Type that a string gets only as it is sent.
 */
async function isFinished(response: Response): Promise<boolean> {
  const copy = cloneOf(response).body as ReadableStream;
  const limit = mayBeInMemory(copy) ? MOST_BYTES_IN_MEMORY : READ_AHEAD_BYTES;
  const reader = copy.getReader();
  // Whoever reads the body itself meets its error again.
  const hasEnded = await within(0, endsWithin(limit, reader)).catch(() => false);
  if (!hasEnded) reader.cancel().catch(() => {});
  return Boolean(hasEnded);
}

async function endsWithin(limit: number, reader: ReadableStreamDefaultReader): Promise<boolean> {
  for (let size = 0; ; ) {
    const { done, value } = await reader.read();
    if (done || size >= limit) return done;
    size += sizeOf(value);
  }
}

/** A large buffer may come in many chunks: as a byte stream, or on Bun as one like any other. */
function mayBeInMemory(body: ReadableStream): boolean {
  try {
    body.getReader({ mode: "byob" }).releaseLock();
    return true;
  } catch {
    return "Bun" in globalThis;
  }
}
