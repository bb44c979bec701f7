// One round of a transaction: runs the work for each input in turn, and gathers one commit from what they did.

import { idOf, type Place } from "../base/places.js";
import { byteLength } from "../base/text.js";
import { stopwatch } from "../base/time.js";
import { answerAgain, answerWith, answerWithError, type Offer } from "../batch/messages.js";
import type { Member } from "../batch/service.js";
import type { Expectation } from "../commit/expectations.js";
import type { Home } from "../store/home.js";
import { type Authored, Draft } from "./draft.js";
import { type Notes, openTransaction, type View } from "./tx.js";
import type { TransactionWork } from "./types.js";

/** The work blocks the timer that renews the lease. */
const LONGEST_WORK = 250;
/** Of the writes and expectations. With the answers they fit in Upstash's 10 MB. */
const MOST_BYTES = 4_000_000;
/** ElastiCache takes 3,999 arguments. */
const MOST_KEY_NAMES = 3900;
/** As written, as copied and as its copy. */
const NAMES_OF_A_WRITTEN_KEY = 3;

/** Redis as the holder has read it. */
export interface Reading {
  home: Home;
  /** Nothing for a place that was not read. */
  valueAt(place: Place): string | null | undefined;
  /** The keys that a commit has found to have an expiry. */
  expiring: ReadonlySet<string>;
}

export interface Served {
  /** For the first of the offers, in order, and for one at least. */
  inputs: { answer: string; taken: readonly Place[] }[];
  writes: Authored[];
  expectations: Expectation[];
}

interface Effects extends Notes {
  answer: string | Promise<string>;
}

type Work = TransactionWork<unknown, unknown>;

export const resultPlaceOf = ({ once }: Offer): Place | undefined => once && { key: once.key };

function refusePromise(result: unknown): void {
  if (typeof (result as PromiseLike<unknown> | undefined)?.then !== "function") return;
  // Its later use of `tx` throws, which must not end the process.
  Promise.resolve(result).catch(() => {});
  throw new TypeError("The work of a transaction must be synchronous. Use locks.batch for work that awaits");
}

function runOne(work: Work, { input, read, once, unreadable }: Member, view: View): Effects {
  const stored = once && view.valueAt({ key: once.key });
  if (stored) return { answer: answerAgain(stored), taken: [], lasting: [], steps: [] };

  const { tx, notes, close } = openTransaction(read, view);
  try {
    if (unreadable) throw unreadable;
    // A copy, since the work may run again.
    const result = work(structuredClone(input), tx);
    refusePromise(result);
    if (result instanceof Error) throw result;
    const answer = answerWith(result);
    if (once)
      notes.steps.push({ place: { key: once.key }, value: once.fingerprint + answer, expiry: once.keep });
    return { ...notes, answer };
  } catch (error) {
    // Its verdict rests on what it took, as a result does.
    return {
      answer: answerWithError(error, { mayDecline: true }),
      taken: notes.taken,
      lasting: [],
      steps: [],
    };
  } finally {
    close();
  }
}

function viewOf({ home, valueAt, expiring }: Reading, draft: Draft): View {
  return {
    home,
    // A stored result is taken to be missing until a commit finds it.
    valueAt: (place) => (draft.latestAt(place) ?? { value: valueAt(place) ?? null }).value,
    hasExpiry(place) {
      const expiry = draft.latestAt(place)?.expiry ?? "keep";
      if (expiry !== "keep") return expiry !== "none";
      return expiring.has(place.key) && valueAt(place) !== null ? true : undefined;
    },
  };
}

/** Returns a function that adds one input's part to the size of the commit, and tells whether that still fits. */
function sizeOfCommit(): (effects: Effects, expectations: readonly Expectation[]) => boolean {
  const written = new Set<string>();
  const bytesAt = new Map<string, number>();
  let [bytes, otherNames] = [0, 0];
  const sizeOf = (part: unknown): number => byteLength(JSON.stringify(part));
  return ({ steps }, expectations) => {
    for (const step of steps) {
      if ("place" in step) {
        const id = idOf(step.place);
        bytes -= bytesAt.get(id) ?? 0;
        bytes += bytesAt.set(id, sizeOf(step)).get(id) as number;
      } else bytes += sizeOf(step.words);
      for (const { key } of "place" in step ? [step.place] : step.reach.places) written.add(key);
    }
    bytes += expectations.length && sizeOf(expectations);
    // One is its answer's.
    otherNames += expectations.length + 1;
    return bytes <= MOST_BYTES && NAMES_OF_A_WRITTEN_KEY * written.size + otherNames <= MOST_KEY_NAMES;
  };
}

export async function runRound(work: Work, offers: readonly Member[], reading: Reading): Promise<Served> {
  const draft = new Draft();
  const view = viewOf(reading, draft);
  const fitsWith = sizeOfCommit();
  const worked = stopwatch();
  const served: Effects[] = [];
  const expectations: Expectation[] = [];
  const expected = new Set<string>();
  const isNew = (name: string): boolean => !expected.has(name) && Boolean(expected.add(name));

  for (const [index, offer] of offers.entries()) {
    const needsNewRead = (place: Place): unknown =>
      draft.hides(place) || (offer.unreadable && draft.latestAt(place));
    if (index > 0 && (worked() > LONGEST_WORK || offer.read.some(needsNewRead))) break;
    const effects = runOne(work, offer, view);
    const own = [
      ...[...effects.taken, resultPlaceOf(offer) ?? []]
        .flat()
        .filter((place) => isNew(idOf(place)))
        .map((place) => ({ place, value: reading.valueAt(place) ?? null })),
      ...effects.lasting
        .filter(({ key }) => isNew(`lasting ${key}`))
        .map((place) => ({ place, hasNoExpiry: true as const })),
    ];
    if (!fitsWith(effects, own) && index > 0) break;

    served.push(effects);
    expectations.push(...own);
    for (const step of effects.steps) draft.add(step, index);
  }

  const writes = draft.finish();
  // Values that were read together were true together, at a moment at which all these callers were waiting.
  const onlyReads = !writes.length && !offers.slice(0, served.length).some(({ once }) => once);
  const inputs = await Promise.all(
    served.map(async ({ answer, taken }) => ({ answer: await answer, taken })),
  );
  return { inputs, writes, expectations: onlyReads ? [] : expectations };
}
