import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { useStore } from "../support/store.js";
import { TCP_LIBRARY } from "../support/tcp.js";

const store = useStore();

// Lambda allows 1,024. The server's end of each socket is in this process, so the child needs far fewer.
const DESCRIPTORS = 256;

// A request that could not connect is sent again, so finishing alone would not show that descriptors were left.
const PROGRAM = `
  import { subscribe } from "node:diagnostics_channel";
  import { Redis } from "@upstash/redis";
  import { createLocks } from "lockstile";

  const connectErrors = new Set();
  subscribe("undici:client:connectError", ({ error }) => connectErrors.add(error.code));
  const locks = createLocks({ redis: Redis.fromEnv(), ttl: "1h", wait: "1h", timeout: "1m" });
  let finished = 0;
  await Promise.all(Array.from({ length: 1200 }, () => locks.run("api", { limit: 10 }, () => finished++)));
  const allowed = process.report.getReport().userLimits.open_files.soft;
  console.log(JSON.stringify({ allowed, finished, connectErrors: [...connectErrors] }));`;

// The embedded engine takes several times as long, and the sockets are the same.
test.runIf(process.env.TEST_ENGINE === "redis" && !TCP_LIBRARY)(
  "1,200 tasks of one process under limit: 10 all finish, and never run out of file descriptors",
  { timeout: 300_000 },
  async () => {
    const node = [process.execPath, "--import", "tsx", "--input-type=module", "--eval", PROGRAM];
    const running = promisify(execFile)(
      "sh",
      ["-c", `ulimit -n ${DESCRIPTORS} && exec "$@"`, "sh", ...node],
      {
        env: { ...process.env, UPSTASH_REDIS_REST_URL: store.url, UPSTASH_REDIS_REST_TOKEN: store.token },
      },
    );
    onTestFinished(() => void running.child.kill());
    const { stdout } = await running;
    expect(JSON.parse(stdout)).toEqual({ allowed: DESCRIPTORS, finished: 1200, connectErrors: [] });
  },
);
