import type { Driver, Subscriber, SubscriberOptions } from "./driver.js";

interface Commands {
  readonly status: string;
  readonly options: { keyPrefix?: unknown };
  call(name: string, args: string[]): Promise<unknown>;
}

interface Connection extends Subscriber {
  readonly stream: { unref(): unknown };
  connect(): Promise<unknown>;
  disconnect(): void;
  on(event: "message", listener: (channel: string, message: string) => void): unknown;
  on(event: "connect" | "error" | "end", listener: () => void): unknown;
}

interface Standalone extends Commands {
  duplicate(overrides: object): Connection;
}

interface Cluster extends Commands {
  nodes(): Standalone[];
}

/** The parts of ioredis's `Redis` or `Cluster` that are used. */
export type IoredisClient = Standalone | Cluster;

export const isIoredis = (client: object): client is IoredisClient => "call" in client && "status" in client;

const SUBSCRIBER_SETTINGS = {
  lazyConnect: true,
  // Each of these would start a timer or a further connection, which keeps a process alive.
  retryStrategy: null,
  sentinelRetryStrategy: null,
  failoverDetector: false,
  disconnectTimeout: 0,
  enableReadyCheck: false,
};

/** A cluster passes each message to all its nodes. Chance keeps a failed one from being picked every time. */
function anyNode(cluster: Cluster): Standalone {
  const nodes = cluster.nodes();
  const node = nodes[Math.floor(Math.random() * nodes.length)];
  if (!node) throw new Error("The cluster has no known node");
  return node;
}

export function ioredisDriver(client: IoredisClient): Driver {
  return {
    isCluster: "nodes" in client,
    keyPrefix: client.options.keyPrefix,
    isClosed: () => client.status === "end",
    // ioredis finds a command's keys by its name in lower case.
    send: ([name, ...args]) => client.call(name.toLowerCase(), args),

    async openSubscriber({ signal, onMessage, onClose }: SubscriberOptions) {
      const connection = ("nodes" in client ? anyNode(client) : client).duplicate(SUBSCRIBER_SETTINGS);
      connection.on("connect", () => connection.stream.unref());
      connection.on("message", onMessage);
      connection.on("error", onClose);
      connection.on("end", onClose);
      signal.addEventListener("abort", () => connection.disconnect());
      await connection.connect();
      return connection;
    },
  };
}
