import "reflect-metadata";
import { NestFactory } from "@nestjs/core";
import { SchedulerRegistry } from "@nestjs/schedule";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { useStore } from "../support/store.js";
import { compileFixture } from "./compile.js";
import { isHeld, refusedLocks } from "./support.js";

const store = useStore();
let compiled;

beforeAll(() => {
  compiled = compileFixture("nest", { experimentalDecorators: true, emitDecoratorMetadata: true });
});
afterAll(() => compiled.remove());

async function startApp(locks = store.locks) {
  const { defineApp } = await import(compiled.file);
  const work = vi.fn(async (key) => ({ held: await isHeld(store.locks, key) }));
  const app = await NestFactory.create(defineApp(locks, work), { logger: false, abortOnError: false });
  await app.listen(0, "127.0.0.1");
  onTestFinished(() => app.close());
  const url = await app.getUrl();
  async function post(path) {
    const response = await fetch(`${url}/${path}`, { method: "POST" });
    return [response.status, await response.json()];
  }
  return { app, work, post };
}

test.each(["above", "below", "composed"])("a route is served, and locked, with @locked %s", async (route) => {
  const { post } = await startApp();
  expect(await post(`${route}/tea`)).toEqual([202, { held: true }]);
  await store.locks.acquire("tea");
  expect((await post(`${route}/tea`))[0]).toBe(409);
});

test.each(["guard-below", "guard-above", "guards-around"])("%s still refuses", async (route) => {
  const { post, work } = await startApp();
  expect([(await post(route))[0], work.mock.calls]).toEqual([403, []]);
});

test.each(["above", "below"])("a job is scheduled, and locked, with @locked %s @Cron", async (name) => {
  const { app, work } = await startApp();
  await app.get(SchedulerRegistry).getCronJob(name).fireOnTick();
  expect(work.mock.settledResults).toEqual([{ type: "fulfilled", value: { held: true } }]);
});

test("an outage is a 503 that does not quote the store", async () => {
  const { post } = await startApp(await refusedLocks(store));
  const [status, body] = await post("above/tea");
  expect(status).toBe(503);
  expect(JSON.stringify(body)).not.toContain("WRONGPASS");
});

test("a busy call is a 409 that shows no key, token or label", async () => {
  const { post } = await startApp();
  await store.locks.acquire("tea", { label: "alice" });
  expect(await post("above/tea")).toEqual([409, { statusCode: 409, message: "The lock is held" }]);
});

test("a step on a reservation that is over is a 410", async () => {
  const { post, work } = await startApp();
  work.mockImplementation(() => store.locks.reservation("seat", "order-1").run(vi.fn()));
  expect((await post("above/tea"))[0]).toBe(410);
});
