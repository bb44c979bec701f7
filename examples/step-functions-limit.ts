// With these as its `begin` and `end`, step-functions.json runs five executions at a time, and its steps need
// not know of the lock. Choose a `for` that covers the longest execution. An execution has no place in the
// queue between its retries, so executions do not start in order of arrival.
import type { Locks } from "lockstile";

type Input = { execution: string };
declare const locks: Locks;

const slotOf = ({ execution }: Input) => locks.reservation("exports", execution);

export const begin = (input: Input) => slotOf(input).take({ for: "2h", limit: 5 });
export const end = (input: Input) => slotOf(input).release();
