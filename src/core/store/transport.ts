// Registered, so that a transport works with `createLocks` from another copy of the library.
export const TRANSPORT: unique symbol = Symbol.for("lockstile.transport");

export interface ScriptCall {
  command: "EVALSHA" | "EVAL";
  /** Its SHA-1, or its text. */
  script: string;
  keys: readonly string[];
  args: readonly string[];
}

export interface Failure {
  /** Holds no credential, URL or request body. */
  reason: string;
  /** Asking again cannot help. */
  final: boolean;
}

export interface HintListener {
  onOpen(): void;
  onError(): void;
  onMessage(message: string): void;
}

/** The way to Redis. It alone knows a client library. */
export interface Transport {
  readonly [TRANSPORT]: true;
  /** Requests and subscriptions share connections, so their number needs no bound. */
  readonly multiplexed: boolean;
  readonly isCluster?: boolean;
  /** Resolves to the script's reply. Where the server does not know the script, the reason starts with NOSCRIPT. */
  run(call: ScriptCall): Promise<unknown>;
  /** One page of the keys that begin with `start`. The cursor "0" starts and ends a scan. */
  scan(start: string, cursor: string): Promise<[cursor: string, keys: string[]]>;
  /** Returns the function that ends the subscription. */
  subscribe?(channel: string, listener: HintListener): () => void;
  explain(error: unknown): Failure;
}

/** How many keys Redis looks at for one page of a scan. */
export const SCAN_PAGE = 500;

export const escapeGlob = (text: string): string => text.replace(/[*?[\]\\]/g, "\\$&");
