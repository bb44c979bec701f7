/** What the transport needs from a client library. */
export interface Driver {
  readonly isCluster: boolean;
  /** What the client itself puts in front of every key. */
  readonly keyPrefix: unknown;
  /** The client was never opened, or will not reconnect. */
  isClosed(): boolean;
  /** On a cluster, the command goes to the node that has `key`. */
  send(command: [name: string, ...args: string[]], key: string | undefined): Promise<unknown>;
  /** Opens a connection with the client's settings. It keeps no process alive, and does not reconnect. */
  openSubscriber(options: SubscriberOptions): Promise<Subscriber>;
}

export interface SubscriberOptions {
  /** Closes the connection, also while it is being opened. */
  signal: AbortSignal;
  onMessage(channel: string, message: string): void;
  onClose(): void;
}

export interface Subscriber {
  subscribe(channel: string): Promise<unknown>;
  unsubscribe(channel: string): Promise<unknown>;
}
