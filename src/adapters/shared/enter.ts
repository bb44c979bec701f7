import { type Hold, takeHold, takeOnce, type WaitLimits } from "../../core/hold.js";
import { asyncDispose } from "../../core/lease/lease.js";
import type { Command, Lease, Locks, OnceLease } from "../../core/types.js";
import type { Claim } from "./claim.js";

/** Stores JSON and releases the lock. Resolves to the data as JSON gives it back. */
export type StoreData<Data> = (data: Data) => Promise<Data>;

/** How `once` turns one kind of answer into JSON and back. */
export interface AnswerFormat<Answer, Data = unknown> {
  /** Stored with the data, so that no adapter misreads what another has left under the same key. */
  kind: string;
  /** Stores the answer, unless it is not worth replaying. Resolves to what the first caller gets. */
  record(answer: Answer, store: StoreData<Data>, signal: AbortSignal): Promise<Answer>;
  replay(data: Data): Answer;
}

/** The call holds the lock, so its handler runs. */
export interface Admitted<Answer> {
  hold: Hold;
  /** Takes the answer of a handler that succeeded, and resolves to the one to send. `once` stores it here. */
  record(answer: Answer): Promise<Answer>;
}

/** An earlier call has answered for this one. */
export interface Replayed<Answer> {
  hold: undefined;
  answer: Answer;
}

export type Admission<Answer> = Admitted<Answer> | Replayed<Answer>;

interface Stored<Data> {
  kind: string;
  data: Data;
}

/** Takes the lock for a claim, or finds the answer that `once` has stored for it. */
export async function enter<Answer, Data>(
  locks: Locks,
  { key, options, once }: Claim,
  format: AnswerFormat<Answer, Data>,
  limits?: WaitLimits,
): Promise<Admission<Answer>> {
  if (!once) return { hold: await takeHold(locks, key, options, limits), record: async (answer) => answer };

  const taken = await takeOnce(locks, key, { ...options, ...once }, limits);
  if (!taken.hold) return { hold: undefined, answer: format.replay(dataOf(taken.result, format)) };

  const { hold } = taken;
  const store: StoreData<Data> = async (data) =>
    dataOf(await hold.store({ kind: format.kind, data }), format);
  return {
    hold: { ...hold, lease: asLease(hold.lease) },
    record: (answer) => format.record(answer, store, hold.lease.signal),
  };
}

/**
 * A handler's lease has one type with `once` and without. A release is left to the step that stores the answer:
 * refusing it would fail the handler after its side effects, and each retry would repeat them.
 */
function asLease(lease: OnceLease): Lease {
  const { commit } = lease;
  const release = async (): Promise<void> => {};
  const members = {
    commit: (commands: readonly Command[]) => commit(commands),
    release,
    [asyncDispose()]: release,
    transfer: () => Promise.reject(new TypeError("With once, the lock stays until the answer is stored")),
  };
  return Object.assign(lease, members) as unknown as Lease;
}

function dataOf<Data>(result: unknown, format: AnswerFormat<unknown, Data>): Data {
  const { kind, data } = Object(result) as Stored<Data>;
  if (kind === format.kind) return data;
  throw new TypeError(
    "The result stored for this key came from another kind of handler. Give each its own key",
  );
}
