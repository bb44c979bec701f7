import { within } from "../core/base/time.js";
import {
  type Address,
  type AddressMap,
  type Connection,
  type Driver,
  type Endpoint,
  type OpenOptions,
  toAddress,
  toEndpoint,
  translate,
} from "./driver.js";

interface Client {
  readonly isOpen: boolean;
  /** Its `keyPrefix`, from version 6. A cluster has no other way to show it. */
  readonly _keyPrefix?: unknown;
}

interface Commands extends Client {
  sendCommand(command: string[], options: object): Promise<unknown>;
}

interface Duplicate extends Commands {
  connect(): Promise<unknown>;
  destroy(): void;
  unref(): void;
  on(event: "error", listener: () => void): unknown;
  subscribe(channel: string, listener: (message: string) => void): Promise<unknown>;
  unsubscribe(channel: string): Promise<unknown>;
}

interface Standalone extends Commands {
  readonly options?: { socket?: object | undefined } | undefined;
  duplicate(overrides: object): Duplicate;
}

interface ClusterNode {
  address: Address;
  client?: Standalone | undefined;
}

interface Cluster extends Client {
  readonly _options?: { nodeAddressMap?: AddressMap | undefined };
  readonly masters: ClusterNode[];
  readonly replicas: ClusterNode[];
  getRandomNode(): object;
  nodeClient(node: object): Standalone | Promise<Standalone>;
}

type TopologyListener = (event: { type: string }) => void;

interface Sentinel extends Client {
  getMasterNode(): Endpoint | undefined;
  /** The one way to the client of the primary, whose settings are private. */
  _execute<Result>(isReadonly: boolean, use: (client: Standalone) => Promise<Result>): Promise<Result>;
  on(event: "topology-change", listener: TopologyListener): unknown;
}

/** The parts of what node-redis's `createClient`, `createCluster` or `createSentinel` returns that are used. */
export type NodeRedisClient = Standalone | Cluster | Sentinel;

/** Version 4 has no `destroy`, and a pool has none of the last three. */
export const isNodeRedis = (client: object): client is NodeRedisClient =>
  "sendCommand" in client &&
  "destroy" in client &&
  ("unref" in client || "nodeClient" in client || "getMasterNode" in client);

/** Replies come as strings, even if the client maps them to buffers. */
const AS_STRINGS = { typeMapping: {} };
/** The client's own connection may be dead or blocked. */
const TIME_TO_NAME_DATABASE = 1000;

async function open(
  model: Standalone,
  { address, signal, onClose, onMessage }: OpenOptions,
  settings: object = {},
): Promise<Connection> {
  signal.throwIfAborted();
  const connection = model.duplicate({
    // The timers for reconnecting and for pings would keep a process alive.
    socket: {
      ...model.options?.socket,
      ...(address && toEndpoint(address)),
      reconnectStrategy: false,
      signal,
    },
    pingInterval: 0,
    clientSideCache: undefined,
    readonly: false,
    ...settings,
  });
  connection.unref();
  connection.on("error", onClose);
  // The socket has the signal too, since this misses one that is still connecting.
  signal.addEventListener("abort", () => connection.isOpen && connection.destroy());
  await connection.connect();
  return {
    send: (command) => connection.sendCommand(command, AS_STRINGS),
    subscribe: (channel) => connection.subscribe(channel, (message) => onMessage?.(channel, message)),
    unsubscribe: (channel) => connection.unsubscribe(channel),
  };
}

type Opener = Pick<Driver, "cluster" | "open">;

function standaloneDriver(client: Standalone): Opener {
  /** A duplicate knows nothing of `select`, so the server is asked which database the client is on. */
  async function selected(): Promise<object> {
    const asking = client.sendCommand(["CLIENT", "INFO"], AS_STRINGS).catch(() => "");
    const info = await within(TIME_TO_NAME_DATABASE, asking, { inBackground: true });
    const [, database] = /\bdb=(\d+)/.exec(String(info)) ?? [];
    return database ? { database: Number(database) } : {};
  }
  let settings: Promise<object> | undefined;
  return {
    cluster: undefined,
    async open(options) {
      settings ??= selected();
      return open(client, options, await settings);
    },
  };
}

function clusterDriver(client: Cluster): Opener {
  const reach = (announced: Address): Address => translate(announced, client._options?.nodeAddressMap);
  const nodes = (): ClusterNode[] => [...client.masters, ...client.replicas];
  let model: Standalone | undefined;
  return {
    cluster: { nodes: async () => nodes().map(({ address }) => reach(address)), translate: reach },
    async open(options) {
      model ??=
        nodes().find((node) => node.client)?.client ?? (await client.nodeClient(client.getRandomNode()));
      return open(model, options);
    },
  };
}

function sentinelDriver(client: Sentinel): Opener {
  const connections = new Set<OpenOptions>();
  const onChange: TopologyListener = ({ type }) => {
    if (type === "MASTER_CHANGE") for (const { onClose } of connections) onClose();
  };
  client.on("topology-change", onChange);
  let model: Standalone | undefined;
  return {
    cluster: undefined,
    async open(options) {
      // A command for a primary that has just died makes the client wait for that one, and miss Sentinel's switch.
      if (client.getMasterNode()) model ??= await client._execute(false, async (primary) => primary);
      const primary = client.getMasterNode();
      if (!model || !primary) throw new Error("the client has no connection to Sentinel's primary");
      options.signal.throwIfAborted();
      connections.add(options);
      options.signal.addEventListener("abort", () => connections.delete(options));
      return open(model, { ...options, address: toAddress(primary) });
    },
  };
}

function openerOf(client: NodeRedisClient): Opener {
  if ("nodeClient" in client) return clusterDriver(client);
  return "getMasterNode" in client ? sentinelDriver(client) : standaloneDriver(client);
}

export const nodeRedisDriver = (client: NodeRedisClient): Driver => ({
  keyPrefix: client._keyPrefix,
  isClosed: () => !client.isOpen,
  ...openerOf(client),
});
