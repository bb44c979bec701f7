import { isLockError } from "../base/errors.js";
import { type Emit, emitter } from "../base/events.js";
import type { Segments } from "../base/key-types.js";
import { ancestorsOf, atMostBytes, nameOf } from "../base/keys.js";
import { check, type Settings } from "../base/options.js";
import { MOST_REDIS_KEY_BYTES, type Place } from "../base/places.js";
import { randomId } from "../base/text.js";
import { stopwatch } from "../base/time.js";
import { toWord } from "../commit/expectations.js";
import type { CommitPlan } from "../commit/plan.js";
import { scripts } from "../lua.generated.js";
import type { Home } from "../store/home.js";
import type { Policy } from "../store/policies.js";
import { request } from "../store/request.js";
import type { Script } from "../store/script.js";
import { type RawReply, type RunOptions, type Store, UNCONFIRMED } from "../store/store.js";
import type { HintListener } from "../store/transport.js";
import {
  type Call,
  counterKey,
  fieldsOf,
  hintChannel,
  IDLE_COUNTER_LASTS,
  type KeyKind,
  KINDS,
  keyOf,
  REMEMBERED_FOR,
  REMEMBERED_FOR_IN_DOUBT,
} from "../store/wire.js";
import {
  type AskReply,
  type Busy,
  type CommitReply,
  type Grant,
  type HasStatus,
  type Lost,
  type OnceReply,
  type ReservedReply,
  type StoredValue,
  toCommitReply,
  toOutcome,
  toValue,
} from "./replies.js";
import type { LocksOptions } from "./types.js";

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

/** A request of `once`, whose record follows the ticket's grant, commits and release. */
export interface OnceRequest {
  /** The digest that names its result and its record. */
  id: string;
  /** What its repeats must have in common with it. lua/once/include/request.lua has the form. */
  description: string;
  /** The description that the id alone gives a result. */
  implied: string;
  keep: number;
  /** While the work runs, so that the record outlasts a holder who dies. */
  recordLasts: number;
  /** 0 until it is granted. */
  attempt: number;
}

export interface TicketIdentity {
  /** What the owner id starts with. */
  tag?: string;
  owner?: string;
  token?: number;
  once?: OnceRequest;
}

/**
 * One call's entry in the store, first as a waiter and then as a holder. Each method that is named after a script in
 * lua/ makes one try of that script.
 */
export class Ticket {
  readonly store: Store;
  readonly settings: Settings;
  readonly emit: Emit;
  readonly waited = stopwatch();
  readonly home: Home;
  readonly owner: string;
  /** What the owner id starts with. */
  readonly tag: string;
  /** The paths that it locks. */
  readonly paths: readonly Segments[];
  /** Those, followed by their ancestors. */
  readonly lineage: readonly Segments[];
  /** The store draws it when the ticket queues. Here it is 0 until `Holder` takes it from the grant. */
  token: number;
  /** What the work and the events get as their token. It is higher for a step, and for a waiter whom one overtook. */
  leaseToken = 0;
  requests = 0;

  readonly #names: readonly string[];
  readonly #once: OnceRequest | undefined;
  /** A request for the lock went unanswered, and may still arrive. */
  #inDoubt = false;
  /** How it was given up, once it has been. */
  #givenUp: ReleaseOptions | undefined;

  constructor(
    { store, onEvent }: { store: Store; onEvent?: LocksOptions["onEvent"] },
    paths: readonly Segments[],
    settings: Settings,
    { tag = KINDS.lock, owner, token = 0, once }: TicketIdentity = {},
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
    this.tag = tag;
    this.#once = once;
    this.owner = owner ?? tag + randomId();
  }

  /** A Redis key beside those of its paths. */
  key(kind: KeyKind, subject: string | number): string {
    return keyOf(this.home.prefix, kind, subject);
  }

  /** The same for calls that are served alike: plain locks, or those of one reservation, batch or request. */
  get kindOfCall(): string {
    return this.#once ? `${this.#once.id} ${this.#once.description}` : this.tag;
  }

  /** Its minimum hold is the time that it is reserved for, which outlasts a step that fails. */
  get isReservation(): boolean {
    return this.tag.startsWith(KINDS.reservation);
  }

  /** A request for the lock may still be on its way. */
  readonly onDoubt = (): void => {
    this.#inDoubt = true;
  };

  emitIfUnavailable(error: unknown): void {
    if (isLockError(error, "LOCK_UNAVAILABLE")) this.emit({ type: "unavailable", error });
  }

  /** Repeats `send` until it has a reply, and tells the listener if none comes. */
  request<Reply>(send: () => Promise<Reply>, policy?: Policy): Promise<Reply> {
    return request(this.store, send, policy).catch((error: unknown) => {
      this.emitIfUnavailable(error);
      throw error;
    });
  }

  acquire(ask: Ask): Promise<AskReply> {
    return this.ask(scripts.acquire, ask, {});
  }

  once(ask: Ask): Promise<OnceReply> {
    const { id, description, implied, keep, recordLasts } = this.#once as OnceRequest;
    return this.ask(scripts.once, ask, {
      preloaded: this.#keysOfRequest(id),
      args: { description, implied, keep, recordLasts },
    });
  }

  /** A reservation has no lease, and rests for its `minHold`. */
  reserve(ask: Ask): Promise<Exclude<AskReply, Grant> | ReservedReply> {
    return this.ask(scripts.reserve, { ...ask, ttl: 0 }, { args: { tag: this.tag } });
  }

  beginStep(ask: Ask): Promise<AskReply | Lost> {
    return this.ask(scripts.beginStep, ask, {
      args: { tag: this.tag, label: newLabel(this.settings) },
    });
  }

  async adopt({ giver, ttl }: { giver: string; ttl: number }): Promise<Grant | Lost> {
    const { settings } = this;
    const reply = await this.#run(scripts.adopt, {
      preloaded: { reads: keysAt(settings.read) },
      words: { fields: fieldsOf(settings.read) },
      declared: { giverTombstone: this.key("cancelled", giver) },
      args: { giver, ttl, capacity: settings.capacity, label: newLabel(settings) },
    });
    return toOutcome<Grant | Lost>(reply, settings.read.length);
  }

  async renew({ ttl }: { ttl: number }): Promise<"done" | "lost"> {
    const once = this.#once;
    const preloaded = { begun: once && this.#keysOfRequest(once.id).begun };
    return doneOrLost(
      await this.#run(scripts.renew, {
        countsUnconfirmed: ["lost"],
        preloaded,
        declared: { fences: this.leaseToken > this.token ? this.#perPath("fence") : undefined },
        args: { ttl, keep: once?.keep, recordLasts: once?.recordLasts },
      }),
    );
  }

  async dropMinHold(): Promise<"done" | "lost"> {
    return doneOrLost(await this.#run(scripts.dropMinHold));
  }

  /** The values of the first places, as many as fit in `maxBytes`. */
  async read(places: readonly Place[], maxBytes: number): Promise<StoredValue[] | "lost"> {
    const [status, ...words] = await this.#run(scripts.read, {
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
    const { id, implied: _, ...record } = this.#once ?? {};
    const reply = await this.#run(scripts.commit, {
      ...(expected.length && {
        preloaded: { reads: keysAt(expected) },
        words: { fields: fieldsOf(expected), expects: expectations.map(toWord) },
      }),
      declared: { written, backedUp, backups, begun: id && this.#keysOfRequest(id).begun },
      args: { ...options, ...record, tag: id && this.tag, checks: checks.length, unproven },
      lists: [...checks, ...commands],
    });
    return toCommitReply(reply);
  }

  /** Also withdraws a waiter. Resolves to "lost" if the lease had been revoked. */
  release(how: ReleaseOptions): Promise<"done" | "lost"> {
    this.#givenUp = how;
    return this.#release(how, this.token);
  }

  /** Ends the ticket with this token, whoever owns it, or only under this owner's lease. "lost" if there was none. */
  async revoke({ onlyThisLease }: { onlyThisLease: boolean }): Promise<"done" | "lost"> {
    const revoked = this.key("revoked", this.token);
    return doneOrLost(await this.#run(scripts.revoke, { preloaded: { revoked }, args: { onlyThisLease } }));
  }

  async extendReservation(duration: number): Promise<ReservedReply | Lost> {
    const reply = await this.#run(scripts.extendReservation, {
      // The ticket's owner is not known here, so the account that must last to the new end goes under the tag.
      declared: { about: this.key("about", this.tag) },
      args: { tag: this.tag, duration },
    });
    return toOutcome<ReservedReply | Lost>(reply);
  }

  async endReservation(): Promise<{ status: "done" } | Busy | Lost> {
    return toOutcome<Busy | Lost>(await this.#run(scripts.endReservation, { args: { tag: this.tag } }));
  }

  async forget(id: string): Promise<"done" | "lost"> {
    return doneOrLost(await this.#run(scripts.forget, { declared: this.#keysOfRequest(id) }));
  }

  /** Opens the ticket's stream of hints, and returns the function that closes it. */
  listen(listener: HintListener): (() => void) | undefined {
    this.requests++;
    return this.store.transport.subscribe?.(hintChannel(this.owner), listener);
  }

  #perPath(kind: KeyKind): string[] {
    return this.#names.map((name) => this.key(kind, name));
  }

  #keysOfRequest(id: string): { result: string; begun: string } {
    return { result: this.key("result", id), begun: this.key("begun", id) };
  }

  async #release({ hadNoEffect, ...how }: ReleaseOptions, token: number): Promise<"done" | "lost"> {
    const once = this.#once;
    const reply = await this.#run(scripts.release, {
      preloaded: {
        revoked: this.key("revoked", token),
        begun: once && this.#keysOfRequest(once.id).begun,
      },
      args: { token, ...how, ...(once && { hadNoEffect, keep: once.keep }) },
    });
    return doneOrLost(reply);
  }

  /** Makes one try of a script that asks for the lock, with that script's own keys and arguments. */
  async ask<Expected extends HasStatus>(
    script: Script,
    { isFirst, expectsGrant = true, ...ask }: Ask,
    { countsUnconfirmed = ["queued", "busy"], ...own }: Partial<Call> & RunOptions,
  ): Promise<Expected> {
    const { capacity, minHold, maxWaiters, label, read } = this.settings;
    const stalls = this.#perPath("stall");
    const fences = this.#perPath("fence");
    // Nothing has overtaken a newcomer.
    const readsFences = !isFirst || script === scripts.beginStep;
    const full = this.#names.slice(0, this.paths.length).map((name) => this.key("full", name));
    const reply = await this.#run(script, {
      countsUnconfirmed,
      expectsUnconfirmed: !expectsGrant,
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
      // A request that repeats a grant must find the ticket under any token.
      args: {
        ...ask,
        capacity,
        minHold,
        maxWaiters,
        label: JSON.stringify(label),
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

  #run(
    script: Script,
    { preloaded, declared, args, words = {}, lists, ...how }: Partial<Call> & RunOptions = {},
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

const doneOrLost = ([status]: RawReply): "done" | "lost" => (status === "done" ? "done" : "lost");

/** An empty label keeps the one that the ticket has. */
const newLabel = ({ label }: Settings): string | undefined => (label ? JSON.stringify(label) : undefined);
