// Only one execution at a time exports a tenant's data. Each function can be retried with the same input. If
// an execution is stopped, its lock ends an hour after its last step began.
//
// step-functions.json is the state machine: replace each placeholder with that function's ARN. It retries
// `begin` while another execution has the lock. It retries `end` for over 30 s, because a release is busy for
// that long after a step has crashed.
import type { Context } from "aws-lambda";
import type { Locks } from "lockstile";
import { deadlineOf } from "lockstile/lambda";

type Input = { tenant: string; execution: string };
declare const locks: Locks;
declare function exportData(tenant: string, signal: AbortSignal): Promise<void>;

const jobOf = ({ tenant, execution }: Input) => locks.reservation(`export:${tenant}`, execution);

export const begin = (input: Input) => jobOf(input).take({ for: "1h" });

export async function step(input: Input, context: Context) {
  const job = jobOf(input);
  await job.extend("1h");
  await job.run({ deadline: deadlineOf(context) }, (lease) => exportData(input.tenant, lease.signal));
}

export const end = (input: Input) => jobOf(input).release();
