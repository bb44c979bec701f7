import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import type { Redis } from "ioredis";
import { type Reply, run, transact } from "./commands.js";
import type { Latency } from "./latency.js";
import { type Encoding, encodeEvent, encodeReply } from "./reply.js";
import { MAX_BODY_BYTES, parseRequest, Refusal } from "./request.js";
import type { Listener, Subscriptions, Topic } from "./subscriptions.js";
import type { Waits } from "./wait.js";

interface Backend {
  redis: Redis;
  waits: Waits;
  subscriptions: Subscriptions;
  latency: Latency;
  token: string;
}

/** Answers HTTP requests from Redis. */
export function restApi({ redis, waits, subscriptions, latency, token }: Backend): RequestListener {
  async function stream(topic: Topic, response: ServerResponse): Promise<void> {
    if (response.destroyed) return;
    const listener: Listener = {
      send: (event) => latency.outbound(() => response.write(encodeEvent(event))),
      end: () => latency.outbound(() => response.end()),
    };
    response.setHeader("content-type", "text/event-stream");
    response.on("close", () => subscriptions.remove(topic, listener));
    await subscriptions.add(topic, listener);
  }

  async function serve(request: IncomingMessage, response: ServerResponse, body?: Buffer): Promise<void> {
    const encoding: Encoding = request.headers["upstash-encoding"] === "base64" ? "base64" : "utf8";
    const encode = (reply: Reply) => encodeReply(reply, encoding);
    const answer = (status: number, json: string) =>
      latency.outbound(() => {
        response.statusCode = status;
        response.setHeader("content-type", "application/json").end(json);
      });

    try {
      const call = parseRequest(request, body, token);
      if (call.kind === "stream") return await stream(call.topic, response);
      if (call.kind === "command") {
        const reply = await run(redis, waits, call.command);
        return answer(reply instanceof Error ? 400 : 200, encode(reply));
      }
      const replies = await (call.kind === "multi-exec"
        ? transact(redis, call.commands)
        : Promise.all(call.commands.map((command) => run(redis, waits, command))));
      if (replies instanceof Error) answer(400, encode(replies));
      else answer(200, `[${replies.map(encode)}]`);
    } catch (caught) {
      const error = caught as Error;
      if (error instanceof Refusal) answer(error.status, encode(error));
      else if (error.name === "ReplyError") answer(400, encode(error));
      else if (error instanceof RangeError)
        answer(400, encode(new Error("ERR the reply is too large or too deep")));
      else answer(503, encode(new Error("ERR the local Upstash has no connection to its Redis")));
    }
  }

  return (request, response) =>
    readBody(request, (body) => latency.inbound(() => void serve(request, response, body)));
}

/** Calls back without a body as soon as it is known to be too large. The rest is then read and dropped. */
function readBody(request: IncomingMessage, done: (body?: Buffer) => void): void {
  if (Number(request.headers["content-length"]) > MAX_BODY_BYTES) {
    done();
    return;
  }
  const chunks: Buffer[] = [];
  let size = 0;
  const finish = () => done(Buffer.concat(chunks));
  const collect = (chunk: Buffer) => {
    chunks.push(chunk);
    size += chunk.length;
    if (size <= MAX_BODY_BYTES) return;
    request.off("data", collect).off("end", finish);
    done();
  };
  request.on("data", collect).on("end", finish);
}
