import { setMaxListeners } from "node:events";
import { isAboutReplica } from "../wire.js";
import { openStream } from "./stream.js";

const NO_HEADERS = new Headers();

/** As much of a `Response` as the SDK reads: a real one costs more than the rest of a request. */
function toResponse({ status, text, cut = false, body = undefined }) {
  const read = () => (cut ? Promise.reject(new TypeError("terminated")) : Promise.resolve(text));
  return { ok: status === 200, status, headers: NO_HEADERS, text: read, body };
}

function toBase64(reply) {
  if (Array.isArray(reply)) return reply.map(toBase64);
  return typeof reply === "string" && reply !== "OK" ? Buffer.from(reply).toString("base64") : reply;
}

/** Upstash's REST protocol between the processes and the store. */
export class Network {
  /** HTTP requests so far, subscriptions included. */
  requests = 0;
  /** "working"; "absent" refuses subscriptions; "silent" accepts them and delivers no message. */
  push = "working";
  /** The open subscriptions, each with `cut()`. */
  streams = new Set();
  /** Hears each command that the store has run for a call, as `(command, reply, exchange)`. */
  onCommand = (_command, _reply, _exchange) => {};

  /**
   * Takes a request to the store and its answer back. Replace it to inject faults: `exchange.apply()` runs the
   * request and returns its answer, `answer({ status, text })` delivers one, and `fail()` resets the connection.
   * Set `exchange.onAnswer` to hear when the process gets an answer.
   */
  carry = (exchange) => {
    this.clock.after(this.oneWay(), () => {
      const answer = exchange.apply();
      this.clock.after(this.oneWay(), () => exchange.answer(answer));
    });
  };

  constructor(clock, store, oneWay) {
    this.clock = clock;
    this.store = store;
    this.oneWay = oneWay;
  }

  fetch(process, url, { body, headers, signal }) {
    process.beforeStep();
    return new Promise((resolve, reject) => {
      if (process.dead) return;
      if (signal?.aborted) return reject(signal.reason);
      // Each of the SDK's resends adds listeners here, which Node would report as a leak.
      if (signal) setMaxListeners(0, signal);
      signal?.addEventListener("abort", () => reject(signal.reason), { once: true });
      this.requests++;
      const [, channel] = /\/subscribe\/(.*)/.exec(url) ?? [];
      const cause = { code: "ECONNRESET" };
      const exchange = {
        process,
        body,
        subscribes: Boolean(channel),
        madeAt: this.clock.now,
        apply: channel
          ? openStream(this, process, decodeURIComponent(channel), signal)
          : () => this.#serve(url, headers, exchange),
        answer: (answer) =>
          process.deliver(() => {
            exchange.onAnswer?.(answer);
            resolve(toResponse(answer));
          }),
        fail: () => process.deliver(() => reject(new TypeError("fetch failed", { cause }))),
      };
      if (process.paused) this.clock.at(process.now, () => this.carry(exchange));
      else this.carry(exchange);
    });
  }

  #serve(url, headers, exchange) {
    const run = (command) => {
      const reply = this.store.execute(command);
      if (!isAboutReplica(command)) this.onCommand(command, reply, exchange);
      if (reply instanceof Error) return { error: reply.message };
      return { result: headers["Upstash-Encoding"] === "base64" ? toBase64(reply) : reply };
    };
    const request = JSON.parse(exchange.body);
    const answer = /\/(pipeline|multi-exec)$/.test(url) ? request.map(run) : run(request);
    return { status: answer.error ? 400 : 200, text: JSON.stringify(answer) };
  }
}
