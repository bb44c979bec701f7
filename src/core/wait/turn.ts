import type { Attempt } from "../attempt.js";
import { LockUnavailableError } from "../errors.js";
import { lockLost, RELEASED_BY_FORCE } from "../lease/keeper.js";
import { SHARED } from "../options.js";
import type { Queued, TooLate } from "../store/replies.js";
import { MOST_STREAMS } from "../store/store.js";
import { sleep, stopwatch, within } from "../time.js";
import { askOnce, type HasStatus, type SendAsk, type Termed } from "./ask.js";
import { Hints } from "./hints.js";
import { allowedWait, checkStillWanted, rationOf, type WaitLimits } from "./limits.js";
import { type Goal, NO_PROGRESS, type Progress, planPause, withPlace, withRoundTrip } from "./pace.js";

/** So many of one process's calls for the same keys are in the store's queue, beside those that the next turn serves. */
const LINE_SIZE = 16;
/** A turn serves any number of readers, but no more than this need ask at a time. */
const READERS_TOGETHER = 32;
/** Lets a request leave the process. */
const TIME_TO_SEND = 1;

export interface Waiting<Reply> {
  goal: Goal;
  /** Where it depends on what the waiter is told. */
  goalAfter?(reply: Queued): Goal;
  send: SendAsk<Reply>;
  limits?: WaitLimits | undefined;
  /** How many callers one turn can serve. */
  servedTogether?: number;
  /** No script sends this caller hints. */
  getsNoHints?: boolean;
}

/** The reply that ends a wait. */
export type Final<Reply> = Termed<Exclude<Reply, { status: "queued" } | TooLate>>;

/** One call's wait: a loop that asks the store, and pauses as the plan says. */
class Waiter<Reply extends HasStatus> {
  readonly #attempt: Attempt;
  readonly #waiting: Waiting<Reply>;
  readonly #hints: Hints;
  readonly #wait: number;
  #progress: Progress = NO_PROGRESS;
  #hurries = false;
  /** Restarted when it leaves this process's own line, whose pace says nothing of the queue's. */
  #inQueue = stopwatch();

  constructor(attempt: Attempt, waiting: Waiting<Reply>) {
    this.#attempt = attempt;
    this.#waiting = waiting;
    this.#hints = new Hints(attempt.ticket);
    this.#wait = allowedWait(attempt.settings, waiting.limits ?? {});
  }

  readonly #waitLeft = (): number => this.#wait - this.#attempt.waited();

  async run(): Promise<Final<Reply>> {
    const { context, ticket, settings } = this.#attempt;
    const { maxWaiters, signal } = settings;
    const entry = { size: this.#lineSize, maxWaiters, patience: this.#wait, signal };
    const leaveLine = this.#wait > 0 ? await context.lines.enter(ticket, entry) : undefined;
    this.#inQueue = stopwatch();
    try {
      for (let isFirst = true; ; isFirst = false) {
        const reply = await this.#ask({ isFirst, mayQueue: leaveLine !== undefined });
        if (reply.status === "revoked") throw lockLost(ticket.paths, RELEASED_BY_FORCE);
        if (reply.status === "ended")
          throw new LockUnavailableError("The lease ended before its grant arrived");
        if (reply.status === "queued") await this.#pause(reply as Termed<Reply> & Queued);
        else return reply as Final<Reply>;
      }
    } finally {
      this.#hints.close();
      leaveLine?.();
    }
  }

  get #lineSize(): number {
    const { capacity } = this.#attempt.settings;
    const { goal, servedTogether = capacity === SHARED ? READERS_TOGETHER : capacity } = this.#waiting;
    // Callers of `once` all hear of the result at one moment only if each has a stream.
    return goal === "result" ? MOST_STREAMS : LINE_SIZE + servedTogether;
  }

  async #ask(options: { isFirst: boolean; mayQueue: boolean }): Promise<Termed<Reply>> {
    const hints = this.#hints;
    // On one plain key, nothing else can be in the way of a waiter who has been called.
    const expectsGrant = hints.ahead === 0 && this.#attempt.ticket.lineage.length === 1;
    hints.reset();
    const echo = hints.stream === "open" && !this.#hurries && !expectsGrant;
    const reply = askOnce(this.#attempt, this.#waiting.send, { ...options, echo, waitLeft: this.#waitLeft });
    if (expectsGrant) {
      // Closing a connection takes time, which costs nothing while the request is on its way.
      await within(TIME_TO_SEND, reply);
      hints.close();
    }
    return reply;
  }

  /** Sleeps until it is time to ask, which each hint may change. */
  async #pause(reply: Termed<Queued>): Promise<void> {
    const { ahead, askWithin, term } = reply;
    const { ticket, settings } = this.#attempt;
    const { limits = {}, getsNoHints } = this.#waiting;
    const goal = this.#waiting.goalAfter?.(reply) ?? this.#waiting.goal;
    const hints = this.#hints;
    const slept = stopwatch();
    const waitLeft = this.#waitLeft();
    const ration = rationOf(limits, { wait: this.#wait, waitLeft, requests: ticket.requests });
    let progress = withRoundTrip(this.#progress, term.age());

    for (let hasSlept = false; ; hasSlept = true) {
      const now = this.#inQueue();
      progress = this.#progress = withPlace(progress, Math.min(ahead, hints.ahead || 1), now);
      const plan = planPause({ goal, progress, hints, now, askWithin, ration });
      this.#hurries = plan.hurries;
      if (plan.hurries && hasSlept) {
        // Closing the stream later would hold up the work.
        hints.close();
        // Asks that all start at a hint fall into step with even holds, and can miss every release by a hair.
        await sleep(Math.random() * progress.roundTrip, { signal: settings.signal });
      }
      if (plan.worthListening && !getsNoHints && hints.stream === "closed" && waitLeft > progress.roundTrip) {
        hints.open();
        if (hints.stream !== "closed") continue;
      }
      const left = Math.min(plan.pause, waitLeft) - slept();
      if (left <= 0 || !(await hints.next(left, settings.signal))) return;
    }
  }
}

/**
 * Queues until a reply ends the wait. "busy" leaves no ticket behind. When this rejects, the store may still have
 * one, which the caller must take back.
 */
export function waitForTurn<Reply extends HasStatus>(
  attempt: Attempt,
  waiting: Waiting<Reply>,
): Promise<Final<Reply>> {
  checkStillWanted(attempt.settings);
  return new Waiter(attempt, waiting).run();
}
