import { createLocks } from "lockstile";
import { overTcp } from "lockstile/tcp";

/** The client library that carries the locks of `useStore` and `startProxy`, in the mode of its name. */
export const TCP_LIBRARY = process.env.TEST_TCP_LIBRARY || undefined;

export async function connectOverTcp(url) {
  const { LIBRARIES } = await import("../tcp/clients.js");
  const client = await LIBRARIES[TCP_LIBRARY].connect(url);
  // The first call opens the connection, and finds out about replicas with an event.
  await createLocks({ redis: overTcp(client), onEvent() {} }).forget("first call");
  return { transport: overTcp(client), close: () => LIBRARIES[TCP_LIBRARY].close(client) };
}

const dropped = () => Object.assign(new Error("read ECONNRESET"), { code: "ECONNRESET" });

/**
 * Gives the proxy's faults to a TCP transport. They strike each call before it reaches the client, because on the wire
 * a request that hangs would hold up all the others. test/tcp/connection.test.ts breaks the connection itself.
 */
export function withFaults(transport, { route, nameOfScript }) {
  /** The error comes from Redis, so that it is the client's own. */
  const failWith = (error) =>
    transport.run({ command: "EVAL", script: "return { err = ARGV[1] }", keys: [], args: [error] });

  const spoil = (name, send) =>
    new Promise((resolve, reject) => {
      route(name, {
        pass: () => resolve(send()),
        apply: async () => JSON.stringify({ result: await send() }),
        reset: () => reject(dropped()),
        async answer(_status, body) {
          try {
            const { error, result } = typeof body === "string" ? JSON.parse(body) : body;
            resolve(error ? failWith(error) : result);
          } catch {
            reject(dropped());
          }
        },
      });
    });

  function subscribe(channel, listener) {
    let isWanted = true;
    let close;
    const fail = () => isWanted && listener.onError();
    // As over HTTP, nothing happens before the call has returned.
    queueMicrotask(() =>
      route("subscribe", {
        pass: () => {
          if (isWanted) close = transport.subscribe(channel, listener);
        },
        openSilently: () => isWanted && listener.onOpen(),
        reset: fail,
        answer: fail,
      }),
    );
    return () => {
      isWanted = false;
      close?.();
    };
  }

  return {
    ...transport,
    run: (call) => spoil(nameOfScript(call.script) ?? "eval", () => transport.run(call)),
    scan: (start, cursor) => spoil("scan", () => transport.scan(start, cursor)),
    subscribe,
  };
}
