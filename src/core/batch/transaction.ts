// Runs work that is written for one input over a whole batch, each input seeing what those before it have set.
import { check } from "../options.js";
import { keysOf } from "../store/command-keys.js";
import { toWords } from "../store/commit-plan.js";
import type { Home } from "../store/home.js";
import { byteLength } from "../text.js";
import type { BatchLease, Command, Transaction, TransactionWork } from "../types.js";
import { answerWith, answerWithError, type Offer } from "./messages.js";
import type { Offers, Served, Server } from "./server.js";

/** Of one round. With its answers it fits in Upstash's 10 MB. */
const MOST_WRITE_BYTES = 4_000_000;
/** A commit may name each three times, and ElastiCache takes 3,999 arguments. */
const MOST_WRITTEN_KEYS = 1000;

/** What one input has done, which counts only if its work returns. */
interface Effects {
  answer: string;
  /** The new values of keys that some input reads. */
  values: Map<string, string>;
  writes: Command[];
}

/** The keys that the inputs read, as the work finds them. */
interface Stock {
  isRead(key: string): boolean;
  value(key: string): string | null;
}

function refusePromise(result: unknown): void {
  if (typeof (result as PromiseLike<unknown> | undefined)?.then !== "function") return;
  // Its later use of `tx` throws, which must not end the process.
  Promise.resolve(result).catch(() => {});
  throw new TypeError("The work of a transaction must be synchronous. Use locks.batch for work that awaits");
}

function runOne(work: TransactionWork<unknown, unknown>, offer: Offer, stock: Stock, home: Home): Effects {
  const values = new Map<string, string>();
  const writes: Command[] = [];
  let isOpen = true;

  function checked(command: unknown): readonly string[] {
    check(isOpen, "tx", "used before the work returns");
    const words = toWords(command, "The command", { isAlone: false });
    home.checkKeys(keysOf(words));
    return words;
  }

  const tx: Transaction = {
    value(key) {
      // Another input's key would be there in a rush, and missing in a quiet hour.
      check(offer.read.includes(key), `The key ${JSON.stringify(key)}`, "among those that this input reads");
      return values.get(key) ?? stock.value(key);
    },
    set(key, value) {
      const [, name = "", text = ""] = checked(["SET", key, value]);
      if (stock.isRead(name)) values.set(name, text);
      else writes.push(["SET", name, text]);
    },
    write(command) {
      const words = checked(command);
      const read = keysOf(words).find(stock.isRead);
      check(
        read === undefined,
        `The key ${JSON.stringify(read)}`,
        "changed with tx.set, since an input reads it",
      );
      writes.push(words as Command);
    },
  };

  try {
    // A copy, since the input is served again if another's command is refused.
    const result = work(structuredClone(offer.input), tx);
    refusePromise(result);
    if (result instanceof Error) throw result;
    return { answer: answerWith(result), values, writes };
  } catch (error) {
    return { answer: answerWithError(error), values: new Map(), writes: [] };
  } finally {
    isOpen = false;
  }
}

/** Returns a function that adds one input's effects to the size of a round, and tells whether that still fits. */
function sizeOfRound(): (effects: Effects) => boolean {
  const keys = new Set<string>();
  const bytesOfValue = new Map<string, number>();
  let bytes = 0;
  return ({ values, writes }) => {
    for (const [key, value] of values) {
      const size = byteLength(JSON.stringify([key, value]));
      bytes += size - (bytesOfValue.get(key) ?? 0);
      bytesOfValue.set(key, size);
    }
    bytes += byteLength(JSON.stringify(writes));
    for (const key of [...values.keys(), ...writes.flatMap((write) => keysOf(write.map(String)))])
      keys.add(key);
    return bytes <= MOST_WRITE_BYTES && keys.size <= MOST_WRITTEN_KEYS;
  };
}

function runAll(
  work: TransactionWork<unknown, unknown>,
  offers: Offers,
  lease: BatchLease,
  home: Home,
): Served {
  const read = new Set(offers.flatMap((offer) => offer.read));
  // Only the last value of a key is written.
  const latest = new Map<string, string>();
  const stock: Stock = {
    isRead: (key) => read.has(key),
    value: (key) => latest.get(key) ?? lease.value(key),
  };
  const answers: string[] = [];
  const writes: Command[] = [];
  const authors: number[] = [];
  const fitsWith = sizeOfRound();

  for (const [author, offer] of offers.entries()) {
    const effects = runOne(work, offer, stock, home);
    if (!fitsWith(effects) && author > 0) break;

    answers.push(effects.answer);
    for (const [key, value] of effects.values) latest.set(key, value);
    for (const write of effects.writes) {
      writes.push(write);
      authors.push(author);
    }
  }
  // Upstash bills it as one command. It goes last, since it cannot fail, and so needs no copy of its keys.
  if (latest.size) writes.push(["MSET", ...[...latest].flat()]);
  return { answers, writes, authors };
}

export const transactionServer = (work: TransactionWork<unknown, unknown>): Server => ({
  isRepeatable: true,
  serve: (offers, lease, home) => runAll(work, offers, lease, home),
});
