import {
  type AddressMap,
  type Connection,
  type Driver,
  type Endpoint,
  type OpenOptions,
  type Subscriber,
  toAddress,
  toEndpoint,
  translate,
} from "./driver.js";

interface Commands {
  readonly status: string;
  call(name: string, args: string[]): Promise<unknown>;
}

interface Socket {
  unref(): unknown;
}

interface Duplicate extends Commands, Subscriber {
  readonly stream: Socket;
  connect(): Promise<unknown>;
  disconnect(): void;
  on(event: "message", listener: (channel: string, message: string) => void): unknown;
  on(event: "error", listener: (error: Error) => void): unknown;
  on(event: "connect" | "end" | "failoverSubscribed", listener: () => void): unknown;
}

interface Standalone extends Commands {
  readonly options: Endpoint & { keyPrefix?: unknown; sentinelCommandTimeout?: number | undefined };
  /** Has the database that `select` has chosen. */
  readonly condition?: { select: number } | null;
  duplicate(overrides: object): Duplicate;
}

interface Cluster extends Commands {
  readonly options: { keyPrefix?: unknown; natMap?: AddressMap | undefined };
  nodes(): Standalone[];
}

/** The parts of ioredis's `Redis` or `Cluster` that are used. */
export type IoredisClient = Standalone | Cluster;

export const isIoredis = (client: object): client is IoredisClient => "call" in client && "status" in client;

const OWN_SETTINGS = {
  lazyConnect: true,
  readOnly: false,
  enableAutoPipelining: false,
  // Each of these would start a timer or a further connection, which keeps a process alive.
  retryStrategy: null,
  reconnectOnError: null,
  sentinelRetryStrategy: null,
  sentinelReconnectStrategy: null,
  disconnectTimeout: 0,
  enableReadyCheck: false,
  // Without it a connection stays on Sentinel's old primary until that is demoted.
  failoverDetector: true,
};

/** By default ioredis would wait for a silent Sentinel for ever, and never ask the next. */
const SENTINEL_TIMEOUT = 1000;

/** ioredis has no public way to the connections on which it hears of Sentinel's switch. */
function socketsToSentinels(connection: object): (Socket | undefined)[] {
  type Detector = { sentinels?: { client?: { stream?: Socket } }[] };
  const { connector } = connection as { connector?: { failoverDetector?: Detector } };
  return connector?.failoverDetector?.sentinels?.map(({ client }) => client?.stream) ?? [];
}

async function open(
  model: Standalone,
  { address, signal, onClose, onMessage }: OpenOptions,
): Promise<Connection> {
  signal.throwIfAborted();
  const connection = model.duplicate({
    ...OWN_SETTINGS,
    sentinelCommandTimeout: model.options.sentinelCommandTimeout ?? SENTINEL_TIMEOUT,
    ...(model.condition && { db: model.condition.select }),
    ...(address && toEndpoint(address)),
  });
  // The cause comes as an event, and the commands then say only that the connection is closed.
  let cause: Error | undefined;
  const fail = (error: unknown): never => {
    throw cause ?? error;
  };
  connection.on("error", (error) => {
    cause ??= error;
    onClose();
  });
  connection.on("end", onClose);
  connection.on("connect", () => connection.stream.unref());
  connection.on("failoverSubscribed", () => {
    for (const socket of socketsToSentinels(connection)) socket?.unref();
  });
  if (onMessage) connection.on("message", onMessage);
  signal.addEventListener("abort", () => connection.disconnect());
  await connection.connect().catch(fail);
  return {
    send: ([name, ...args]) => connection.call(name, args).catch(fail),
    subscribe: (channel) => connection.subscribe(channel),
    unsubscribe: (channel) => connection.unsubscribe(channel),
  };
}

function clusterDriver(client: Cluster): Pick<Driver, "cluster" | "open"> {
  let model: Standalone | undefined;
  async function nodes(): Promise<Standalone[]> {
    // A client that is lazy, or has only just been made, knows no node yet.
    if (!model && client.status !== "ready") await client.call("ping", []);
    model ??= client.nodes()[0];
    return client.nodes();
  }
  return {
    cluster: {
      nodes: async () => (await nodes()).map(({ options }) => toAddress(options)),
      translate: (announced) => translate(announced, client.options.natMap),
    },
    async open(options) {
      if (!model) throw new Error("the cluster has no known node");
      return open(model, options);
    },
  };
}

export function ioredisDriver(client: IoredisClient): Driver {
  return {
    keyPrefix: client.options.keyPrefix,
    isClosed: () => client.status === "end",
    ...("nodes" in client
      ? clusterDriver(client)
      : { cluster: undefined, open: (options) => open(client, options) }),
  };
}
