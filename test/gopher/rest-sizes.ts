import { subscribe, unsubscribe } from "node:diagnostics_channel";
import type { IncomingMessage, ServerResponse } from "node:http";
import { MAX_BODY_BYTES } from "../../src/local/request.js";

const CHANNEL = "http.server.request.start";

/**
 * Tells of each request or reply of this process's server at `url` that passes Upstash's limit. The engine cannot:
 * the local Upstash refuses such a request itself, and JSON or base64 can take a reply past the limit.
 */
export function watchRestSizes(url: string, onFault: (fault: string) => void): () => void {
  const port = Number(new URL(url).port);
  function check(what: string, bytes: number): void {
    if (bytes > MAX_BODY_BYTES) onFault(`max request size exceeded: a REST ${what} has ${bytes} bytes`);
  }
  function onRequest(message: unknown): void {
    const { request, response } = message as { request: IncomingMessage; response: ServerResponse };
    const { socket } = request;
    if (socket.localPort !== port) return;
    check("request", Number(request.headers["content-length"]));
    const before = socket.bytesWritten;
    response.once("prefinish", () => check("reply", socket.bytesWritten - before));
  }
  subscribe(CHANNEL, onRequest);
  return () => unsubscribe(CHANNEL, onRequest);
}
