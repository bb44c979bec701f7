// Real Redis behind a proxy that answers INFO and WAIT as a hosted service is reported to. None was compared with the real one.
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import type { RedisNode } from "./servers-node.js";

type Command = string[];

/** By a command's name, those that the server runs in its place. Together they have one reply. */
export type Dialect = Record<string, (command: Command) => Command[]>;

const says =
  (...lines: string[]) =>
  (): Command[] => [["ECHO", `${lines.join("\r\n")}\r\n`]];
const refuses = (error: string) => (): Command[] => [["EVAL", "return { err = ARGV[1] }", "0", error]];

const MADE_UP_REPLICA = says(
  "# Replication",
  "role:master",
  "connected_slaves:1",
  "slave0:ip=127.0.0.1,port=6380,state=online,offset=0,lag=0",
);

/** `fill` is the share of its capacity that is used, with eviction on. */
export const upstash = (fill?: number): Dialect => ({
  INFO: says(
    "# Memory",
    "used_memory:0",
    `maxmemory_policy:${fill === undefined ? "noeviction" : "optimistic-volatile"}`,
    `total_data_size:${Math.round((fill ?? 0) * 268_435_456)}`,
    "max_data_size:268435456",
  ),
  // It covers the writes of all connections, as Redis's does after one of its own.
  WAIT: (wait) => [["CLIENT", "REPLY", "SKIP"], ["PUBLISH", "stand-in", ""], wait],
});

export const NO_WAIT: Dialect = { WAIT: refuses("ERR unknown command 'WAIT'") };
export const HOSTED_PROXY: Dialect = { INFO: MADE_UP_REPLICA };
export const ELASTICACHE_SERVERLESS: Dialect = { ...HOSTED_PROXY, ...NO_WAIT };

const encode = (command: Command): string =>
  `*${command.length}\r\n${command.map((word) => `$${word.length}\r\n${word}\r\n`).join("")}`;

/** The first command in `text` and where it ends, if it is all there. Each character is a byte. */
function decode(text: string): [Command, number] | undefined {
  const command: Command = [];
  let at = 0;
  function readNumber(): number {
    const end = text.indexOf("\r\n", at);
    const number = end < 0 ? Infinity : Number(text.slice(at + 1, end));
    at = end < 0 ? Infinity : end + 2;
    return number;
  }
  for (const count = readNumber(); command.length < count && at <= text.length; ) {
    const length = readNumber();
    command.push(text.slice(at, at + length));
    at += length + 2;
  }
  return at <= text.length ? [command, at] : undefined;
}

/** Puts the proxy between `way` and its server. Connections that are open stay as they are. */
export async function speakAs(dialect: Dialect, way: RedisNode["hop"]): Promise<{ stop(): void }> {
  const port = way.target;
  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ host: "127.0.0.1", port, noDelay: true });
    let unread = "";
    near.setEncoding("latin1").on("data", (chunk) => {
      unread += chunk;
      for (let next = decode(unread); next; next = decode(unread)) {
        const [command, end] = next;
        unread = unread.slice(end);
        const instead = dialect[String(command[0]).toUpperCase()]?.(command) ?? [command];
        far.write(instead.map(encode).join(""), "latin1");
      }
    });
    far.pipe(near);
    for (const socket of [near, far]) {
      sockets.add(socket);
      socket.on("error", () => {}).on("close", () => [near, far].map((each) => each.destroy()));
    }
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  way.target = (server.address() as AddressInfo).port;
  return {
    stop() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
