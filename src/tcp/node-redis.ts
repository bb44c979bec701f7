import type { Driver, SubscriberOptions } from "./driver.js";

interface Connection {
  readonly isOpen: boolean;
  connect(): Promise<unknown>;
  destroy(): void;
  unref(): void;
  on(event: "error", listener: () => void): unknown;
  subscribe(channel: string, listener: (message: string) => void): Promise<unknown>;
  unsubscribe(channel: string): Promise<unknown>;
}

interface Client {
  readonly isOpen: boolean;
  /** Its `keyPrefix`, from version 6. A cluster has no other way to show it. */
  readonly _keyPrefix?: unknown;
}

interface Standalone extends Client {
  readonly options?: { socket?: object | undefined } | undefined;
  sendCommand(command: string[], options: object): Promise<unknown>;
  duplicate(overrides: object): Connection;
}

interface Cluster extends Client {
  sendCommand(
    key: string | undefined,
    isReadonly: boolean,
    command: string[],
    options: object,
  ): Promise<unknown>;
  getRandomNode(): object;
  nodeClient(node: object): Standalone | Promise<Standalone>;
}

/** The parts of what node-redis's `createClient` or `createCluster` returns that are used. */
export type NodeRedisClient = Standalone | Cluster;

/** Version 4 has no `destroy`. Pools and sentinels have neither `unref` nor `nodeClient`. */
export const isNodeRedis = (client: object): client is NodeRedisClient =>
  "sendCommand" in client && "destroy" in client && ("unref" in client || "nodeClient" in client);

/** Replies come as strings, even if the client maps them to buffers. */
const AS_STRINGS = { typeMapping: {} };

export function nodeRedisDriver(client: NodeRedisClient): Driver {
  return {
    isCluster: "nodeClient" in client,
    keyPrefix: client._keyPrefix,
    isClosed: () => !client.isOpen,
    send: (command, key) =>
      "nodeClient" in client
        ? client.sendCommand(key, false, command, AS_STRINGS)
        : client.sendCommand(command, AS_STRINGS),

    async openSubscriber({ signal, onMessage, onClose }: SubscriberOptions) {
      // A cluster passes each message to all its nodes.
      const node = "nodeClient" in client ? await client.nodeClient(client.getRandomNode()) : client;
      signal.throwIfAborted();
      const connection = node.duplicate({
        // The timers for reconnecting and for pings would keep a process alive.
        socket: { ...node.options?.socket, reconnectStrategy: false, signal },
        pingInterval: 0,
        clientSideCache: undefined,
      });
      connection.unref();
      connection.on("error", onClose);
      // The socket has the signal too, since this misses one that is still connecting.
      signal.addEventListener("abort", () => connection.isOpen && connection.destroy());
      await connection.connect();
      return {
        subscribe: (channel) => connection.subscribe(channel, (message) => onMessage(channel, message)),
        unsubscribe: (channel) => connection.unsubscribe(channel),
      };
    },
  };
}
