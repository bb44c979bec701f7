import { type Stopwatch, sleep, stopwatch, within } from "../../base/time.js";
import type { Termed } from "../lease/term.js";
import type { Queued } from "../replies.js";
import { SHARED } from "../settings.js";
import type { Ticket } from "../ticket.js";
import type { Pace } from "./hand-off.js";
import { Hints } from "./hints.js";
import { allowedWait, rationOf, type WaitLimits } from "./limits.js";
import { type Goal, NO_PROGRESS, type Plan, type Progress, planPause, withAsk, withPlace } from "./plan.js";

/** A turn serves any number of readers, but no more than this need ask at a time. */
const READERS_TOGETHER = 32;
/** Lets a request get out of the process. */
const TIME_TO_SEND = 1;

export interface Pacing {
  goal: Goal;
  /** Where it depends on what the waiter is told. */
  goalAfter?(reply: Queued): Goal;
  limits?: WaitLimits | undefined;
  /** How many callers one turn can serve. By default as many as may hold the key together. */
  servedTogether?: number;
  /** No script sends this caller hints. */
  getsNoHints?: boolean;
}

export interface AskOptions {
  /** Negative once the wait is over. */
  waitLeft(): number;
  /** How long the ask before it took, where that has left it a place in the queue to keep. */
  lastAskTook: number | undefined;
  isFirst: boolean;
  echo: boolean;
  announces: boolean;
  expectsGrant: boolean;
}

/** Spaces one waiter's asks as the plan says, and keeps what the plan needs: the queue's progress, and the hints. */
export class Pacer {
  readonly wait: number;
  readonly goal: Goal;
  readonly servedTogether: number;

  readonly #ticket: Ticket;
  readonly #pacing: Pacing;
  readonly #hints: Hints;
  #progress: Progress = NO_PROGRESS;
  #plan: Plan | undefined;
  #hasTicket = false;
  #sinceAsk: Stopwatch = () => 0;
  /** From the first ask, since the pace of this process's own line says nothing of the queue's. */
  #inQueue: Stopwatch | undefined;

  constructor(ticket: Ticket, pacing: Pacing) {
    const { capacity } = ticket.settings;
    this.wait = allowedWait(ticket.settings, pacing.limits ?? {});
    this.goal = pacing.goal;
    this.servedTogether = pacing.servedTogether ?? (capacity === SHARED ? READERS_TOGETHER : capacity);
    this.#ticket = ticket;
    this.#pacing = pacing;
    this.#hints = new Hints(ticket);
  }

  readonly waitLeft = (): number => this.wait - this.#ticket.waited();

  /** Tells `send` how to ask, and keeps the hints in step with it. */
  async ask<Reply>(send: (options: AskOptions) => Promise<Reply>): Promise<Reply> {
    const hints = this.#hints;
    const plan = this.#plan;
    this.#inQueue ??= stopwatch();
    this.#sinceAsk = stopwatch();
    const isOnTime = hints.handOff.take();
    // On one plain key, nothing else can be in the way of a waiter who has been called.
    const isCalled = hints.ahead === 0 || (isOnTime && plan?.isShortTurn);
    const isSureOfGrant = isCalled && this.#ticket.lineage.length === 1;
    // Any reply may bring the answer, which needs a replica as a grant does.
    const expectsGrant = !plan || hints.ahead === 0 || isOnTime || plan.hurries || this.goal === "answer";
    hints.reset();
    const reply = send({
      isFirst: !plan,
      waitLeft: this.waitLeft,
      lastAskTook: this.#hasTicket ? this.#progress.lastAskTook : undefined,
      echo: hints.stream === "open" && !plan?.hurries && !isSureOfGrant && !isOnTime,
      expectsGrant,
      announces: this.#mayHandOff && this.#hasTicket && hints.stream !== "failed",
    });
    if (isSureOfGrant) {
      // Closing a connection takes time, which costs nothing while the request is on its way.
      await within(TIME_TO_SEND, reply);
      hints.close();
    }
    return reply;
  }

  /** Sleeps until it is time to ask, which each hint may change. */
  async pause(reply: Termed<Queued>): Promise<void> {
    const { ahead, askWithin, term } = reply;
    const ticket = this.#ticket;
    const { settings } = ticket;
    const { limits = {}, getsNoHints } = this.#pacing;
    const goal = this.#pacing.goalAfter?.(reply) ?? this.goal;
    this.#hasTicket = goal !== "answer";
    const hints = this.#hints;
    const slept = stopwatch();
    const waitLeft = this.waitLeft();
    const ration = rationOf(limits, { wait: this.wait, waitLeft, requests: ticket.requests });
    let progress = withAsk(this.#progress, { roundTrip: term.age(), inAll: this.#sinceAsk() });

    for (let hasSlept = false; ; hasSlept = true) {
      const now = this.#inQueue?.() ?? 0;
      // A hint of 0 calls the waiter, whose place is still 1.
      progress = this.#progress = withPlace(progress, Math.min(ahead, Math.max(1, hints.ahead)), now);
      const dueIn = goal === "turn" && this.#mayHandOff ? hints.handOff.dueIn(progress.roundTrip) : undefined;
      const due = dueIn === undefined ? undefined : slept() + dueIn;
      const { servedTogether } = this;
      const plan = planPause({ goal, servedTogether, progress, hints, now, askWithin, due, ration });
      this.#plan = plan;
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

  /** Several holders do not end in step. */
  get #mayHandOff(): boolean {
    return this.#ticket.settings.capacity === 1;
  }

  stop(): void {
    this.#hints.close();
  }

  /** For the moment of the grant. */
  get pace(): Pace {
    const grantDelay = Math.max(0, this.#sinceAsk() - this.#progress.roundTrip);
    return { grantDelay, earlierHold: this.#hints.handOff.earlierHold };
  }
}
