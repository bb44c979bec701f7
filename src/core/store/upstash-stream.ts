import type { UpstashClient } from "../types.js";
import type { HintListener } from "./transport.js";

/** Opens one connection for one channel, and returns the function that closes it. */
export function openStream(redis: UpstashClient, channel: string, listener: HintListener): () => void {
  const stream = redis.subscribe(channel);
  stream.on("subscribe", () => listener.onOpen());
  stream.on("error", () => listener.onError());
  stream.on("message", ({ message }) => listener.onMessage(String(message)));
  return () => void stream.unsubscribe();
}
