// The SDK's own `subscribe` drops the Response, and on Deno a stream can no longer be aborted once that is collected.
// It also overwrites the client's sync token and never says that a stream has ended. So we send this request ourselves.
import type { HintListener, Transport, UpstashClient } from "./transport.js";

/** What the SDK's HTTP client knows of the database. */
interface Endpoint {
  baseUrl: string;
  headers: Record<string, string>;
  /** What `fetch` needs on this platform, such as Fastly's backend. */
  options: RequestInit;
}

/** A client with a requester of its own has no address, and so its waiters poll. */
export function streamsOf(redis: UpstashClient): Transport["subscribe"] {
  const { client } = redis as { client?: Endpoint };
  return client?.baseUrl ? (channel, listener) => openStream(client, channel, listener) : undefined;
}

/** Opens one connection for one channel, and returns the function that closes it. The listener hears nothing after that. */
function openStream(endpoint: Endpoint, channel: string, listener: HintListener): () => void {
  const closing = new AbortController();
  const { signal } = closing;
  const messageStart = `data: message,${channel},`;

  async function listen(): Promise<void> {
    for await (const line of linesOf(await request(endpoint, channel, signal), signal)) {
      if (signal.aborted) return;
      if (line.startsWith("data: subscribe,")) listener.onOpen();
      if (line.startsWith(messageStart)) listener.onMessage(line.slice(messageStart.length));
    }
  }

  // Refused, cut or ended by the store: either way no more hints will come.
  const ended = (): void => {
    if (!signal.aborted) listener.onError();
  };
  listen().then(ended, ended);
  return () => closing.abort();
}

function request(
  { baseUrl, headers, options }: Endpoint,
  channel: string,
  signal: AbortSignal,
): Promise<Response> {
  return fetch(`${baseUrl}/subscribe/${encodeURIComponent(channel)}`, {
    ...options,
    method: "POST",
    headers: { ...headers, Accept: "text/event-stream", "Cache-Control": "no-cache" },
    signal,
  });
}

async function* linesOf({ body }: Response, signal: AbortSignal): AsyncGenerator<string> {
  if (!body) return;
  const reader = body.getReader();
  // This closes the connection where the abort no longer reaches it.
  signal.addEventListener("abort", () => void reader.cancel().catch(() => {}));
  const decoder = new TextDecoder();
  let unfinished = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (unfinished + decoder.decode(chunk.value, { stream: true })).split(/\r?\n/);
    unfinished = lines.pop() ?? "";
    yield* lines;
  }
}
