// On Lambda, a log line in the embedded metric format becomes a metric. This gives `Failures` in all, and
// `Duration` by call and outcome, whose sample count is the number of calls.
//
// cloudwatch-alarm.json is a CloudFormation resource that alarms on `Failures`. Add one like it for
// `LeaseFailures` if you use `acquire` or `adopt`.
import { Redis } from "@upstash/redis";
import { createLocks, type LockEvent } from "lockstile";

const FAILURES = ["failed", "commitFailed", "unavailable", "lost", "batchFailed", "resultMissing"];

function put(Name: string, Unit: string, value: number, dimensions: Record<string, string> = {}) {
  const metrics = { Namespace: "Locks", Dimensions: [Object.keys(dimensions)], Metrics: [{ Name, Unit }] };
  const _aws = { Timestamp: Date.now(), CloudWatchMetrics: [metrics] };
  // Not console.log, which Lambda's JSON log format would wrap.
  process.stdout.write(`${JSON.stringify({ _aws, ...dimensions, [Name]: value })}\n`);
}

function onEvent(event: LockEvent) {
  if (event.type === "ended") {
    const { call, outcome, duration } = event;
    put("Duration", "Milliseconds", duration, { call, outcome });
    if (FAILURES.includes(outcome)) put("Failures", "Count", 1);
  } else if (["commitFailed", "lost", "releaseFailed"].includes(event.type)) {
    // These also come after acquire has ended, or where the call succeeds.
    put("LeaseFailures", "Count", 1);
  }
}

export const locks = createLocks({ redis: Redis.fromEnv(), onEvent });
