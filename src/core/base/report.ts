// The one event in which every public call ends.

import { isLockError, type LockErrorCode, ReservationOverError } from "./errors.js";
import type { CallName, CallOutcome, OnEvent } from "./events.js";
import { emitter } from "./events.js";
import type { Segments } from "./key-types.js";
import { toPaths } from "./keys.js";
import { splitWork } from "./options.js";
import { stopwatch } from "./time.js";

const OUTCOMES: Record<LockErrorCode, CallOutcome> = {
  LOCK_BAD_KEY: "badKey",
  LOCK_BUSY: "busy",
  LOCK_UNAVAILABLE: "unavailable",
  LOCK_LOST: "lost",
  LOCK_COMMIT_FAILED: "commitFailed",
  LOCK_BATCH_FAILED: "batchFailed",
  LOCK_MISMATCH: "mismatch",
  LOCK_RESULT_MISSING: "resultMissing",
};

function outcomeOf(error: unknown): CallOutcome {
  // A caller who comes too late for a reservation is no cause for alarm.
  if (error instanceof ReservationOverError) return "expired";
  return isLockError(error) ? OUTCOMES[error.code] : "failed";
}

type Given = { label?: string | undefined; signal?: AbortSignal | undefined } | undefined;
type Listened = { onEvent: OnEvent };

export class Report {
  /** As the caller gave them, and so possibly malformed. */
  keys: unknown;
  /** For the call that ran a batch: how many inputs it had. */
  size: number | undefined;

  readonly #context: Listened;
  readonly #call: CallName;
  readonly #given: Given;
  readonly #duration = stopwatch();
  #hasEnded = false;

  constructor(context: Listened, call: CallName, keys?: unknown, given?: Given) {
    this.#context = context;
    this.#call = call;
    this.keys = keys;
    this.#given = given;
  }

  /** Only the first end counts. */
  end(outcome: CallOutcome, error?: unknown): void {
    const { onEvent } = this.#context;
    if (this.#hasEnded || !onEvent) return;
    this.#hasEnded = true;
    const { size } = this;
    const details = { ...(error !== undefined && { error }), ...(size !== undefined && { size }) };
    const emit = emitter(onEvent, this.#paths, String(this.#given?.label ?? ""));
    emit({ type: "ended", call: this.#call, outcome, duration: this.#duration(), ...details });
  }

  endWith(error: unknown): void {
    const signal = this.#given?.signal;
    if (signal?.aborted && error === signal.reason) this.end("cancelled", error);
    else this.end(outcomeOf(error), error);
  }

  /** For a part of the call, which ends the call only by failing. */
  async part<Result>(action: () => Result | Promise<Result>): Promise<Result> {
    try {
      return await action();
    } catch (error) {
      this.endWith(error);
      throw error;
    }
  }

  async whole<Result>(action: () => Promise<Result>): Promise<Result> {
    const result = await this.part(action);
    this.end("ok");
    return result;
  }

  get #paths(): Segments[] {
    try {
      return toPaths(this.keys);
    } catch {
      return [];
    }
  }
}

/** Begins a call of the form `(key, options?, work)`, and ends it if the work is malformed. */
export function beginWithWork<Options extends Given, Work>(
  context: Listened,
  call: CallName,
  key: unknown,
  args: [Work] | [Options | undefined, Work],
): { report: Report; options: Options | undefined; work: Work } {
  const report = new Report(context, call, key, args.length === 1 ? undefined : args[0]);
  try {
    const [options, work] = splitWork(args);
    return { report, options, work };
  } catch (error) {
    report.endWith(error);
    throw error;
  }
}
