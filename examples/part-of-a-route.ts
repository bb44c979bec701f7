// `waitUntil` lets the run release its lock after the client has left. `toResponse` answers a lock's errors.
import type { Locks } from "lockstile";
import { toResponse } from "lockstile/edge";

declare const locks: Locks;
declare function waitUntil(run: Promise<unknown>): void;
declare function buildReport(): Promise<Response>;

export function POST(request: Request): Promise<Response> {
  const run = locks.run("report", { signal: request.signal }, buildReport).catch(toResponse);
  waitUntil(run);
  return run;
}
