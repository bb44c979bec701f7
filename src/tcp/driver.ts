import type { Words } from "../core/store/transport.js";

/** A host and a port, with a colon between them. */
export type Address = string;

/** What the transport needs from a client library. */
export interface Driver {
  /** What the client itself puts in front of every key. */
  readonly keyPrefix: unknown;
  readonly cluster: ClusterDriver | undefined;
  /** The client was never opened, or will not reconnect. */
  isClosed(): boolean;
  /** Opens a connection with the client's settings. It keeps no process alive, and neither reconnects nor resends. */
  open(options: OpenOptions): Promise<Connection>;
}

export interface ClusterDriver {
  /** The nodes that the client knows of. */
  nodes(): Promise<Address[]>;
  /** Where the client's settings say that a node is reached, which announces this address. */
  translate(announced: Address): Address;
}

export interface OpenOptions {
  /** Of a cluster's node. Without one, the connection goes where the client's would, also through Sentinel. */
  address: Address | undefined;
  /** Closes the connection, also while it is being opened. */
  signal: AbortSignal;
  /** It has failed, or Sentinel has named another primary. */
  onClose(): void;
  onMessage?(channel: string, message: string): void;
}

export interface Connection extends Subscriber {
  /** Commands leave in the order of the calls. */
  send(command: Words): Promise<unknown>;
}

export interface Subscriber {
  subscribe(channel: string): Promise<unknown>;
  unsubscribe(channel: string): Promise<unknown>;
}

export interface Endpoint {
  host?: string | undefined;
  port?: number | undefined;
}

/** ioredis's `natMap`, and node-redis's `nodeAddressMap`. */
export type AddressMap = Record<Address, Endpoint> | ((address: Address) => Endpoint | null | undefined);

export const toAddress = ({ host, port }: Endpoint): Address => `${host}:${port}`;

export function toEndpoint(address: Address): Endpoint {
  const colon = address.lastIndexOf(":");
  return { host: address.slice(0, colon), port: Number(address.slice(colon + 1)) };
}

export function translate(announced: Address, map: AddressMap | undefined): Address {
  const mapped = typeof map === "function" ? map(announced) : map?.[announced];
  return mapped ? toAddress(mapped) : announced;
}
