import type { Hold } from "../../core/hold.js";
import { holdBody } from "./body.js";

export interface HeldResponse {
  response: Response;
  /** Resolves once the body has ended the hold. */
  released: Promise<void>;
}

/** Makes the response's body end the hold. Gives nothing where the body has no work left to do. */
export async function holdResponse(
  hold: Hold,
  response: Response,
  request: Request,
): Promise<HeldResponse | undefined> {
  // Some platforms let a handler return nothing.
  if (!response?.body || (await isUntypedAndComplete(response)) || hold.lease.signal.aborted)
    return undefined;
  const { stream, stop, released } = holdBody(hold, (response.body as ReadableStream).getReader());

  // Servers drop a body without cancelling it when the client has left, and when they answer HEAD.
  const { signal, method } = request;
  if (signal.aborted || method === "HEAD") {
    await stop(signal.reason);
    return { response: new Response(null, response), released };
  }
  // Deno aborts after a success too, but by then the body has ended, and `stop` does nothing.
  const onLeft = (): Promise<void> => stop(signal.reason);
  signal.addEventListener("abort", onLeft);
  released.then(() => signal.removeEventListener("abort", onLeft));
  return { response: new Response(stream, response), released };
}

/**
 * Bun gives a string or a buffer its Content-Type only as it sends it, so a stream in its place would have none.
 * Such a body is in memory, which shows in that a clone of it answers a read at once.
 */
async function isUntypedAndComplete(response: Response): Promise<boolean> {
  if (response.headers.has("Content-Type") || new Response("text").headers.has("Content-Type")) return false;
  const reader = (response.clone().body as ReadableStream).getReader();
  const answered = await Promise.race([reader.read(), undefined]);
  reader.cancel().catch(() => {});
  // The lock does not rest on that sign alone.
  if (answered) await response.clone().blob();
  return Boolean(answered);
}
