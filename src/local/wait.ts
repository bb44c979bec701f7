// WAIT as Upstash serves it: it covers the writes of all requests, and holds up none of them.
import type { Redis } from "ioredis";
import { Limiter } from "../core/base/limiter.js";
import { readSurvey } from "../tcp/survey.js";
import { assertReady, connect } from "./connect.js";

/** It takes up a connection, so it cannot be for ever. */
const LONGEST_WAIT = 10_000;
const MOST_CONNECTIONS = 128;

type Connection = Awaited<ReturnType<typeof connect>>;

const listingOf = async (redis: Redis) =>
  // The embedded engine has no such section.
  readSurvey(await redis.info("replication").catch(() => "")).listing;

/** Redis's WAIT blocks its connection, so each gets one of its own. */
export class Waits {
  readonly #url: string;
  readonly #shared: Redis;
  readonly #places = new Limiter(MOST_CONNECTIONS);
  readonly #all = new Set<Connection>();
  readonly #idle: Connection[] = [];
  #isClosed = false;

  /** `shared` carries all other commands. */
  constructor(url: string, shared: Redis) {
    this.#url = url;
    this.#shared = shared;
  }

  /** Answers at once where there is no replica. Resolves to the count's digits, or to the error that is its reply. */
  async run(args: string[]): Promise<string | Error> {
    if (args.length !== 2 || !args.every((arg) => /^\d{1,9}$/.test(arg))) {
      return new Error("ERR WAIT takes a number of replicas and a timeout in milliseconds");
    }
    assertReady(this.#shared);
    const listing = await listingOf(this.#shared);
    assertReady(this.#shared);
    if (!listing?.replicas) return "0";
    const ms = Math.min(Number(args[1]) || Infinity, LONGEST_WAIT);
    return String(await this.#places.run(() => this.#wait(Number(args[0]), ms, listing.history)));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all([...this.#all].map(({ close }) => close()));
  }

  async #wait(replicas: number, ms: number, history: string | undefined): Promise<number> {
    const connection = this.#takeIdle() ?? (await connect(this.#url));
    const { redis } = connection;
    this.#all.add(connection);
    try {
      if (this.#isClosed) throw new Error("not connected");
      // Redis's WAIT covers the writes of all connections once this one has sent the replicas anything.
      const [listing, , count] = await Promise.all([
        listingOf(redis),
        redis.publish("lockstile-local", ""),
        redis.wait(replicas, ms),
      ]);
      // This connection may lead to a server that never had the writes.
      if (listing?.history !== history) throw new Error("not connected");
      this.#idle.push(connection);
      return count;
    } catch (error) {
      this.#drop(connection);
      throw error;
    }
  }

  #takeIdle(): Connection | undefined {
    for (let connection = this.#idle.pop(); connection; connection = this.#idle.pop()) {
      if (connection.redis.status === "ready") return connection;
      this.#drop(connection);
    }
    return undefined;
  }

  #drop(connection: Connection): void {
    this.#all.delete(connection);
    connection.close();
  }
}
