// Whoever pastes an example can alarm on failures, and is not woken by a busy lock or a late buyer.
import { metrics } from "@opentelemetry/api";
import { expect, onTestFinished, test, vi } from "vitest";
import { failure } from "../support/promises.js";
import { useStore } from "../support/store.js";
import { example, exampleText, setEnv } from "./support.js";

const store = useStore();
const badCommit = (lease) => lease.commit([["NO-SUCH", "x"]]);

function start(name) {
  setEnv({ UPSTASH_REDIS_REST_URL: store.url, UPSTASH_REDIS_REST_TOKEN: store.token });
  return example(name);
}

/** Five calls. */
async function goodDay(locks) {
  for (const _ of ["first", "repeat"]) await locks.once("order", () => "placed");
  await locks.run("a", () => locks.tryAcquire("a"));
  await failure(locks.reservation("A1", "cart").extend("1m"));
}

/** Four calls that fail, and two commits: one of them after its call has ended. */
async function badDay(locks) {
  const sell = locks.batch({ name: "sell", captures: [], key: "tea" }, () =>
    Promise.reject(new Error("down")),
  );
  await Promise.all([1, 2, 3].map((order) => failure(sell(order))));
  await locks.run("a", (lease) => badCommit(lease).catch(() => {}));
  await using lease = await locks.acquire("a");
  await failure(badCommit(lease));
}

test("the CloudWatch alarm goes off for failures alone", async () => {
  const { locks } = await start("cloudwatch");
  const alarm = JSON.parse(exampleText("cloudwatch-alarm.json")).Properties;
  const write = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  onTestFinished(() => write.mockRestore());

  /** The values of one metric, which CloudWatch knows by its namespace, name and dimensions. */
  const valuesOf = (name, dimensions = []) =>
    write.mock.calls.flatMap(([text]) => {
      const line = JSON.parse(text);
      const [{ Namespace, Dimensions, Metrics }] = line._aws.CloudWatchMetrics;
      const isIt =
        Namespace === alarm.Namespace && Metrics[0].Name === name && `${Dimensions}` === `${dimensions}`;
      return isIt && dimensions.every((each) => typeof line[each] === "string") ? [line[name]] : [];
    });

  await goodDay(locks);
  expect(valuesOf("Duration", ["call", "outcome"])).toEqual(Array(5).fill(expect.any(Number)));
  expect([valuesOf(alarm.MetricName), valuesOf("LeaseFailures")]).toEqual([[], []]);
  await badDay(locks);
  expect([valuesOf(alarm.MetricName), valuesOf("LeaseFailures")]).toEqual([
    [1, 1, 1, 1],
    [1, 1],
  ]);
});

test("OpenTelemetry's counter rises for failures alone", async () => {
  const recorded = {};
  const instrument = (name) => {
    recorded[name] = [];
    const note = (value, attributes) => recorded[name].push({ value, ...attributes });
    return { add: note, record: note };
  };
  metrics.setGlobalMeterProvider({
    getMeter: () => ({ createCounter: instrument, createHistogram: instrument }),
  });
  onTestFinished(() => metrics.disable());
  const { locks } = await start("opentelemetry");

  await goodDay(locks);
  expect(recorded["lock.duration"].map(({ outcome }) => outcome)).toEqual([
    "ok",
    "replayed",
    "busy",
    "ok",
    "expired",
  ]);
  expect(recorded["lock.failures"]).toEqual([]);
  await badDay(locks);
  expect(recorded["lock.failures"].map(({ call }) => call)).toEqual(["batch", "batch", "batch", "run"]);
  expect(recorded["lock.lease_failures"]).toEqual(Array(2).fill({ value: 1, type: "commitFailed" }));
});
