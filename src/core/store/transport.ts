import type { Redis } from "@upstash/redis";
import type { Finding, Listing } from "./finding.js";

// Registered, so that a transport works with `createLocks` from another copy of the library.
export const TRANSPORT: unique symbol = Symbol.for("lockstile.transport");

export type Words = [name: string, ...args: string[]];

export type UpstashClient = Pick<Redis, "exec">;

export interface ScriptCall {
  command: "EVALSHA" | "EVAL";
  /** Its SHA-1, or its text. */
  script: string;
  keys: readonly string[];
  args: readonly string[];
  /** The caller sends it again after this long without a reply. */
  timeout?: number;
  /** It is not sent to a server that is about to evict, and fails with the reason `EVICTS`. */
  avoidsEviction?: boolean;
  /** Called once the server is known. Returns the WAIT that is to follow the script on its connection, if any. */
  planWait?(primary: Primary): Wait | undefined;
}

/** How many replicas have confirmed, or why the server does not say. */
export type WaitAnswer = number | { refusal: string };

export interface Wait {
  replicas: number;
  ms: number;
  /** A key whose PTTL is asked for along with it. */
  note?: string | undefined;
  /** Called before the script's reply is given, and also where that is an error. */
  onAnswer(answer: WaitAnswer, noteLeft?: number): void;
}

/** The server that runs a script. */
export interface Primary {
  /** The same for every `locks` of this process. */
  readonly finding: Finding;
  readonly listing?: Listing | undefined;
  /** Its WAIT covers the writes of all connections, and so needs none of its own. */
  readonly waitCoversAll: boolean;
  /** These two hold up no other request. The WAIT is for one replica, and follows `write`. */
  waitAside(ms: number, write?: Words): Promise<WaitAnswer>;
  sendAside(command: Words): Promise<unknown>;
  /** A key that starts with `name` and lies on this server. Every process comes to the same. */
  keyHere?(name: string): string;
  /** Later requests go on a new connection, which may lead to another server. */
  reopen?(): void;
}

export interface Failure {
  /** Holds no credential, URL or request body. */
  reason: string;
  /** Asking again cannot help. */
  final: boolean;
  /** The next try may succeed after this many milliseconds, so the pause before it should be no longer. */
  clearsIn?: number | undefined;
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
  /** Tells of each connection that is given up, after which the store may be another. Returns the function that ends that. */
  onBreak?(listener: () => void): () => void;
  explain(error: unknown): Failure;
}

/** How many keys Redis looks at for one page of a scan. */
export const SCAN_PAGE = 500;

export const escapeGlob = (text: string): string => text.replace(/[*?[\]\\]/g, "\\$&");
