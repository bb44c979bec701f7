// When a waiter asks again. Pure: all times are milliseconds since the call began.
import type { HintState } from "./hints.js";

/** A waiter's ticket lasts at least 2.5 s, which leaves room to repeat a request that gets no reply. */
export const LONGEST_PAUSE = 1250;
/** A hint costs one more round trip than a request that is already on its way. That matters in a turn this short. */
const SHORT_TURN_IN_ROUND_TRIPS = 7;
/** Until it has seen the queue move, the first in line hurries for only so many asks. */
const HOPEFUL_ASKS = 3;
/** A hint is overdue after twice the expected time, with no turn counted as shorter than this. */
const SHORTEST_TURN = 30;
/** Without hints, a waiter sleeps this share of the turns before the last, and asks this often in the last. */
const SHARE_OF_TURNS_AHEAD = 1 / 3;
const SHARE_OF_LAST_TURN = 1 / 8;
/** With more turns ahead than this, a hint is too far off to be worth a connection. */
const FARTHEST_LISTENER = 32;
/** A new connection may need handshakes first. */
const ROUND_TRIPS_TO_OPEN = 3;
/** Behind the first in line, a ticket that may end soon is no reason to ask more often than this. */
const LEAST_PAUSE_FOR_EXPIRY = 200;
/** Without hints, a caller who waits for a result backs off quickly up to a pause that suits short work, and slowly from there. */
const FOR_RESULT = { first: 200, growth: 2, settled: 380, slowGrowth: 1 / 8 };
/** A caller whose input another holder may take, or has taken, sleeps this share of the time that it has waited. */
const FOLLOWER_GROWTH = 1 / 2;
const LONGEST_FOLLOWER_PAUSE = 4000;

/** Behind those whom the next turn serves. */
const PAUSE_FOR_EACH_AHEAD = 1;
/** Replies that take longer have waited for the store. The pause grows by a multiple of the excess. */
const SLOW_ROUND_TRIP = 100;
const SLOWNESS_FACTOR = 4;

/**
 * What a waiter hopes for: a turn of its own; the result of a holder that does the same work; or, with no ticket, an
 * answer from a holder that works for it.
 */
export type Goal = "turn" | "result" | "answer";

/** How the queue has moved. */
export interface Progress {
  ahead: number;
  turnsSeen: number;
  movedAt: number;
  asks: number;
  /** The fastest so far, since the others include handshakes and noise. */
  roundTrip: number;
  /** How long the last ask took, with its wait behind this process's other requests. */
  lastAskTook: number;
  /** The shorter of the last two. One slow reply may be a handshake or a hiccup, and is no reason to ask less often. */
  asksTake: number;
}

export const NO_PROGRESS: Progress = {
  ahead: 0,
  turnsSeen: 0,
  movedAt: 0,
  asks: 0,
  roundTrip: Infinity,
  lastAskTook: 0,
  asksTake: 0,
};

export function withPlace(progress: Progress, ahead: number, now: number): Progress {
  if (ahead >= progress.ahead) return { ...progress, ahead };
  return { ...progress, ahead, turnsSeen: progress.turnsSeen + progress.ahead - ahead, movedAt: now };
}

export function withAsk(progress: Progress, took: { roundTrip: number; inAll: number }): Progress {
  const roundTrip = Math.min(progress.roundTrip, Math.max(1, took.roundTrip));
  const asksTake = Math.min(took.inAll, progress.asks ? progress.lastAskTook : SLOW_ROUND_TRIP);
  return { ...progress, asks: progress.asks + 1, roundTrip, lastAskTook: took.inAll, asksTake };
}

export interface Situation {
  goal: Goal;
  /** How many callers one turn can serve. */
  servedTogether: number;
  progress: Progress;
  hints: HintState;
  now: number;
  /** From the last reply: when the way may be clear without any hint. */
  askWithin: number;
  /** From the last reply: when an ask must leave to arrive just after the holder's release, where that can be told. */
  due: number | undefined;
  /** The least pause that a platform's limit on requests allows, and whether a hint may cut even that short. */
  ration: { pause: number; yieldsToHints: boolean };
}

export interface Plan {
  /** From the last reply to the next request. */
  pause: number;
  worthListening: boolean;
  /** It asks back to back, and so has no use for hints. */
  hurries: boolean;
  /** Asking back to back would beat waiting for a hint. */
  isShortTurn: boolean;
}

/** An average over all turns seen, which uneven holds do not upset. It grows while the queue stands still. */
function turnTime({ turnsSeen, movedAt, roundTrip }: Progress, now: number): number {
  return Math.max(now / (turnsSeen + 1), (now - movedAt) / 2, roundTrip);
}

function shouldHurry({ goal, progress, due }: Situation): boolean {
  const hasHope = progress.turnsSeen > 0 || progress.asks < HOPEFUL_ASKS;
  return goal !== "result" && progress.ahead === 1 && due === undefined && hasHope;
}

/** Leaves a store that is slow to answer the time to serve the holder. */
const pauseForSlowStore = ({ asksTake }: Progress): number => SLOWNESS_FACTOR * (asksTake - SLOW_ROUND_TRIP);

const pauseForQueue = ({ progress, servedTogether }: Situation): number =>
  PAUSE_FOR_EACH_AHEAD * (progress.ahead - servedTogether);

/** The least for a waiter who is not next, so that a long queue cannot take all of the store's time. */
const pauseForOthers = (situation: Situation): number =>
  situation.progress.ahead > 1
    ? Math.max(pauseForQueue(situation), pauseForSlowStore(situation.progress))
    : 0;

/** Not for `run`: a follower has no ticket to keep, so a long backlog or a slow store makes it pause for longer than a waiter may. */
export function followerPause(progress: Progress, now: number, backlog = 0): number {
  const usual = Math.min(Math.max(progress.asksTake, FOLLOWER_GROWTH * now), LONGEST_PAUSE);
  return Math.min(Math.max(usual, backlog, pauseForSlowStore(progress)), LONGEST_FOLLOWER_PAUSE);
}

/** Asks well before the turn can have come. */
function pauseWithoutHints({ goal, progress, now }: Situation): number {
  if (goal === "result") {
    return Math.min(
      Math.max(FOR_RESULT.first, FOR_RESULT.growth * now),
      Math.max(FOR_RESULT.settled, FOR_RESULT.slowGrowth * now),
    );
  }
  return Math.max(SHARE_OF_LAST_TURN, SHARE_OF_TURNS_AHEAD * (progress.ahead - 1)) * turnTime(progress, now);
}

/** Asks only when a hint is overdue, which takes a queue that has been seen to move. */
function pauseWithHints({ goal, progress, now }: Situation): number {
  if (goal === "result" || !progress.turnsSeen) return Infinity;
  return 2 * progress.ahead * Math.max(turnTime(progress, now), SHORTEST_TURN);
}

function wantedPause(situation: Situation): number {
  const { progress, hints } = situation;
  if (hints.arriving) return pauseWithHints(situation);
  const pause = pauseWithoutHints(situation);
  return hints.stream === "opening" ? Math.max(pause, ROUND_TRIPS_TO_OPEN * progress.roundTrip) : pause;
}

/** A hint has said to ask now, or may have said so before the stream was there to hear it. */
function shouldAskNow({ goal, progress, hints }: Situation): boolean {
  const mayHaveMissedHint = hints.stream === "open" && !hints.wasOpenAtAsk && !hints.arriving;
  return hints.ahead === 0 || (mayHaveMissedHint && (goal === "result" || progress.ahead === 1));
}

export function planPause(situation: Situation): Plan {
  const { goal, progress, now, askWithin, due, ration } = situation;
  if (goal === "answer") {
    const pause = followerPause(progress, now, pauseForQueue(situation));
    return { pause, worthListening: false, hurries: false, isShortTurn: false };
  }

  const isShortTurn = turnTime(progress, now) < SHORT_TURN_IN_ROUND_TRIPS * progress.roundTrip;
  if (shouldAskNow(situation) && ration.yieldsToHints)
    return { pause: 0, worthListening: false, hurries: false, isShortTurn };

  const hurries = isShortTurn && shouldHurry(situation);
  const forExpiry = Math.max(askWithin, progress.ahead > 1 ? LEAST_PAUSE_FOR_EXPIRY : 1);
  const wanted = hurries
    ? 0
    : Math.max(Math.min(due ?? wantedPause(situation), forExpiry), pauseForOthers(situation));
  // A slow request has used up some of the ticket's time already.
  const pause = Math.max(Math.min(wanted, LONGEST_PAUSE - progress.lastAskTook), ration.pause);
  const isNear = goal === "result" || progress.ahead <= FARTHEST_LISTENER;
  return {
    pause,
    worthListening: isNear && (!hurries || pause > 0),
    hurries: hurries && pause === 0,
    isShortTurn,
  };
}
