import { isLockError } from "../base/errors.js";
import type { OnEvent } from "../base/events.js";
import { type Emit, emitter } from "../base/events.js";
import {
  counterKey,
  hintChannel,
  IDLE_COUNTER_LASTS,
  type KeyKind,
  KINDS,
  keyOf,
  REMEMBERED_FOR,
  REMEMBERED_FOR_IN_DOUBT,
} from "../base/key-names.js";
import type { Segments } from "../base/key-types.js";
import { ancestorsOf, atMostBytes, nameOf } from "../base/keys.js";
import { check } from "../base/options.js";
import { MOST_REDIS_KEY_BYTES, type Place } from "../base/places.js";
import { randomId } from "../base/text.js";
import { stopwatch } from "../base/time.js";
import { toWord } from "../commit/expectations.js";
import type { CommitPlan } from "../commit/plan.js";
import { scripts } from "../lua.generated.js";
import type { Home } from "../store/home.js";
import type { Retry } from "../store/request.js";
import { request } from "../store/request.js";
import type { Script } from "../store/script.js";
import { type RawReply, type RunOptions, type Store, UNCONFIRMED } from "../store/store.js";
import type { HintListener } from "../store/transport.js";
import type { KeyGroups } from "../store/wire.js";
import { type Call, fieldsOf } from "../store/wire.js";
import {
  type AskReply,
  type CommitReply,
  type Grant,
  type HasStatus,
  type Lost,
  type StoredValue,
  toCommitReply,
  toOutcome,
  toValue,
} from "./replies.js";
import type { Settings } from "./settings.js";

/** Each name is sent up to five times, and Upstash refuses a request over 10 MB. */
const MOST_NAME_BYTES = 1_500_000;

/** One try to get the lock, which takes or keeps a place in the queue if the way is not clear. */
export interface Ask {
  /** "try" withdraws the ticket if it is refused. "withdraw" takes no new grant either. */
  intent: "queue" | "try" | "withdraw";
  ttl: number;
  /** Has the store prove that hints arrive. */
  echo?: boolean;
  /** If it is granted, the next waiter is told that this lease has begun. */
  announces?: boolean;
  /** The call's first ask, which fetches the keys to read with all else, since most are granted. */
  isFirst?: boolean;
  /** A WAIT for a replica is sent along. True by default. */
  expectsGrant?: boolean;
}

export interface CommitOptions {
  number: number;
  /** Once the commands are applied. */
  release: boolean;
  dropMinHold: boolean;
  /** How long the hold took, as a hint for the waiter after the next. `describeHold` writes it. */
  holdHint?: string | undefined;
}

export interface ReleaseOptions extends Pick<CommitOptions, "dropMinHold" | "holdHint"> {
  /** The work never started, or has refused the request. */
  hadNoEffect?: boolean | undefined;
}

/** Lets a feature keep its own state in step with a lease, in the same scripts. See lua/lock/include/hook.lua. */
export interface Hook {
  /** The lock's scripts, linked with the feature's hook. */
  scripts: Record<"renew" | "commit" | "release", Script>;
  keys: KeyGroups;
  args(): Call["args"];
}

/** What a feature makes of a ticket. */
export interface Kind {
  /** What the owner id starts with. */
  tag: string;
  /** The same for calls that may share a reply. By default the tag. */
  line?: string;
  /** Its minimum hold outlasts work that fails, and ends only where the work itself releases. */
  keepsMinHold?: boolean;
  hook?: Hook;
}

type Parts = Partial<Call> & RunOptions;

/**
 * One call's entry in the store, first as a waiter and then as a holder. Each method that is named after a script in
 * lua/lock/ makes one try of that script. A feature runs its own through `ask` and `run`.
 */
export class Ticket {
  readonly store: Store;
  readonly settings: Settings;
  readonly emit: Emit;
  readonly waited = stopwatch();
  readonly home: Home;
  readonly owner: string;
  readonly kind: Kind;
  /** The paths that it locks. */
  readonly paths: readonly Segments[];
  /** Those, followed by their ancestors. */
  readonly lineage: readonly Segments[];
  /** The store draws it when the ticket queues. Here it is 0 until `Holder` takes it from the grant. */
  token: number;
  /** What the work and the events get as their token. It is higher where it was drawn out of order. */
  leaseToken = 0;
  requests = 0;

  readonly #names: readonly string[];
  /** A request for the lock went unanswered, and may still arrive. */
  #inDoubt = false;
  /** How it was given up, once it has been. */
  #givenUp: ReleaseOptions | undefined;

  constructor(
    { store, onEvent }: { store: Store; onEvent?: OnEvent },
    paths: readonly Segments[],
    settings: Settings,
    kind: Kind = { tag: KINDS.lock },
    { owner = kind.tag + randomId(), token = 0 } = {},
  ) {
    check(settings.capacity < 2 || paths.length < 2, "A lock with a limit", "on one key");
    this.home = store.layout.homeOf(paths);
    const byName = new Map([...paths, ...paths.flatMap(ancestorsOf)].map((path) => [nameOf(path), path]));
    this.#names = [...byName.keys()];
    for (const name of this.#names) {
      atMostBytes(MOST_REDIS_KEY_BYTES, this.key("marker", name), "in the Redis key of a path");
    }
    atMostBytes(MOST_NAME_BYTES, JSON.stringify(this.#names), "of paths and their ancestors");
    this.home.checkKeys(keysAt(settings.read));
    this.store = store;
    this.settings = settings;
    this.emit = emitter(onEvent, paths, settings.label);
    this.paths = paths;
    this.lineage = [...byName.values()];
    this.token = token;
    this.kind = kind;
    this.owner = owner;
  }

  /** A Redis key beside those of its paths. */
  key(kind: KeyKind, subject: string | number): string {
    return keyOf(this.home.prefix, kind, subject);
  }

  /** For a holder's request. */
  get urgently(): Retry {
    return { deadline: this.settings.deadline, urgent: true };
  }

  /** For a request that cannot be taken back once it may have arrived, and so is seen through for longer. */
  irrevocably(deadline = this.settings.deadline): Retry {
    return { within: 5 * this.settings.timeout, deadline, urgent: true };
  }

  /** A request for the lock may still be on its way. */
  readonly onDoubt = (): void => {
    this.#inDoubt = true;
  };

  emitIfUnavailable(error: unknown): void {
    if (isLockError(error, "LOCK_UNAVAILABLE")) this.emit({ type: "unavailable", error });
  }

  /** Repeats `send` until it has a reply, and tells the listener if none comes. */
  request<Reply>(send: () => Promise<Reply>, retry?: Retry): Promise<Reply> {
    return request(this.store, send, retry).catch((error: unknown) => {
      this.emitIfUnavailable(error);
      throw error;
    });
  }

  acquire(ask: Ask): Promise<AskReply> {
    return this.ask(scripts.acquire, ask, {});
  }

  async adopt({ giver, ttl }: { giver: string; ttl: number }): Promise<Grant | Lost> {
    const { settings } = this;
    const reply = await this.run(scripts.adopt, {
      preloaded: { reads: keysAt(settings.read) },
      words: { fields: fieldsOf(settings.read) },
      declared: { giverTombstone: this.key("cancelled", giver) },
      args: { giver, ttl, capacity: settings.capacity, label: newLabel(settings) },
    });
    return toOutcome<Grant | Lost>(reply, settings.read.length);
  }

  /** With `dropMinHold`, a `ttl` of 0 leaves the lease to run out. */
  async renew(args: { ttl: number; dropMinHold?: boolean }): Promise<"done" | "lost"> {
    const keepsFences = this.leaseToken > this.token && args.ttl > 0;
    const declared = { fences: keepsFences ? this.#perPath("fence") : undefined };
    return doneOrLost(await this.#runWithHook("renew", { countsUnconfirmed: ["lost"], declared, args }));
  }

  /** The values of the first places, as many as fit in `maxBytes`. */
  async read(places: readonly Place[], maxBytes: number): Promise<StoredValue[] | "lost"> {
    const [status, ...words] = await this.run(scripts.read, {
      ...UNCONFIRMED,
      preloaded: { reads: keysAt(places) },
      words: { fields: fieldsOf(places) },
      args: { maxBytes },
    });
    return status === "done" ? words.map(toValue) : "lost";
  }

  async commit(plan: CommitPlan, options: CommitOptions): Promise<CommitReply> {
    const { checks, commands, written, backedUp, unproven, expectations } = plan;
    const expected = expectations.map(({ place }) => place);
    const backups = backedUp.map((_, index) => this.key("backup", `${this.owner}:${index}`));
    const reply = await this.#runWithHook("commit", {
      ...(expected.length && {
        preloaded: { reads: keysAt(expected) },
        words: { fields: fieldsOf(expected), expects: expectations.map(toWord) },
      }),
      declared: { written, backedUp, backups },
      args: { ...options, checks: checks.length, unproven },
      lists: [...checks, ...commands],
    });
    return toCommitReply(reply);
  }

  /** Also withdraws a waiter. Resolves to "lost" if the lease had been revoked. */
  release(how: ReleaseOptions): Promise<"done" | "lost"> {
    this.#givenUp = how;
    return this.#release(how, this.token);
  }

  /** Opens the ticket's stream of hints, and returns the function that closes it. */
  listen(listener: HintListener): (() => void) | undefined {
    this.requests++;
    return this.store.transport.subscribe?.(hintChannel(this.owner), listener);
  }

  #perPath(kind: KeyKind): string[] {
    return this.#names.map((name) => this.key(kind, name));
  }

  async #release(how: ReleaseOptions, token: number): Promise<"done" | "lost"> {
    const preloaded = { revoked: this.key("revoked", token) };
    return doneOrLost(await this.#runWithHook("release", { preloaded, args: { token, ...how } }));
  }

  #runWithHook(name: keyof Hook["scripts"], parts: Parts): Promise<RawReply> {
    const { hook } = this.kind;
    const preloaded = { ...parts.preloaded, ...hook?.keys };
    return this.run((hook?.scripts ?? scripts)[name], {
      ...parts,
      preloaded,
      args: { ...parts.args, ...hook?.args() },
    });
  }

  /** Makes one try of a script that asks for the lock, with that script's own keys and arguments. */
  async ask<Expected extends HasStatus>(
    script: Script,
    { isFirst, expectsGrant = true, ...ask }: Ask,
    { countsUnconfirmed = ["queued", "busy"], drawsFence = false, ...own }: Parts & { drawsFence?: boolean },
  ): Promise<Expected> {
    const { capacity, minHold, maxWaiters, label, read } = this.settings;
    const stalls = this.#perPath("stall");
    const fences = this.#perPath("fence");
    // Nothing has overtaken a newcomer.
    const readsFences = !isFirst || drawsFence;
    const full = this.#names.slice(0, this.paths.length).map((name) => this.key("full", name));
    const reply = await this.run(script, {
      countsUnconfirmed,
      expectsUnconfirmed: !expectsGrant,
      withoutRoom: ask.intent === "withdraw" ? undefined : { args: { intent: "withdraw" }, refusal: "busy" },
      preloaded: {
        counter: counterKey(this.home.prefix),
        stalls,
        fences: readsFences ? fences : undefined,
        reads: isFirst ? keysAt(read) : undefined,
        ...own.preloaded,
      },
      declared: {
        full,
        fences: readsFences ? undefined : fences,
        reads: isFirst ? undefined : keysAt(read),
        ...own.declared,
      },
      words: { fields: fieldsOf(read) },
      args: {
        ...ask,
        capacity,
        minHold,
        maxWaiters,
        label: JSON.stringify(label),
        // A request that repeats a grant must find the ticket under any token.
        token: 0,
        counterLasts: this.home.isSpread ? IDLE_COUNTER_LASTS : undefined,
        ...own.args,
      },
    });
    const outcome = toOutcome<Expected>(reply, read.length);
    // A client that was offline may send a request long after the tombstone that would refuse it has gone.
    const { token } = outcome as HasStatus as Grant;
    if (outcome.status === "held" && this.#givenUp && token !== this.token) {
      this.#release({ ...this.#givenUp, hadNoEffect: true }, token).catch(() => {});
    }
    return outcome;
  }

  /** Makes one try of a script that takes the caller and the paths. */
  run(
    script: Script,
    { preloaded, declared, args, words = {}, lists, ...how }: Parts = {},
  ): Promise<RawReply> {
    const { owner, token, paths } = this;
    const hasAncestors = this.lineage.length > paths.length;
    const call: Call = {
      preloaded: {
        tombstone: this.key("cancelled", owner),
        receipt: this.key("receipt", owner),
        records: this.#perPath("lock"),
        markers: this.#perPath("marker"),
        ...preloaded,
      },
      declared: {
        below: this.#perPath("below"),
        about: hasAncestors ? this.key("about", owner) : undefined,
        ...declared,
      },
      args: {
        owner,
        token,
        locked: paths.length,
        paths: hasAncestors ? JSON.stringify(paths) : undefined,
        tombstoneLasts: this.#inDoubt ? REMEMBERED_FOR_IN_DOUBT : REMEMBERED_FOR,
        ...args,
      },
      words,
      ...(lists && { lists }),
    };
    return this.store.run(script, call, { ...how, onSend: () => this.requests++ });
  }
}

const keysAt = (places: readonly Place[]): string[] => places.map(({ key }) => key);

export const doneOrLost = ([status]: RawReply): "done" | "lost" => (status === "done" ? "done" : "lost");

/** An empty label keeps the one that the ticket has. */
export const newLabel = ({ label }: Settings): string | undefined =>
  label ? JSON.stringify(label) : undefined;
