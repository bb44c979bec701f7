// Alarm when `lock.failures` rises. Register your meter provider before this module loads: until then the API
// gives out instruments that record nothing.
import { metrics, trace } from "@opentelemetry/api";
import { Redis } from "@upstash/redis";
import { createLocks } from "lockstile";

const FAILURES = ["failed", "commitFailed", "unavailable", "lost", "batchFailed", "resultMissing"];

const meter = metrics.getMeter("locks");
const durations = meter.createHistogram("lock.duration", { unit: "ms" });
const failures = meter.createCounter("lock.failures");
const leaseFailures = meter.createCounter("lock.lease_failures");

export const locks = createLocks({
  redis: Redis.fromEnv(),
  onEvent(event) {
    trace.getActiveSpan()?.addEvent(`lock.${event.type}`);
    if (event.type === "ended") {
      const { call, outcome, duration } = event;
      durations.record(duration, { call, outcome });
      if (FAILURES.includes(outcome)) failures.add(1, { call, outcome });
    } else if (["commitFailed", "lost", "releaseFailed"].includes(event.type)) {
      leaseFailures.add(1, { type: event.type });
    }
  },
});
