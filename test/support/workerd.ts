import { build } from "esbuild";
import { Miniflare } from "miniflare";
import { onTestFinished } from "vitest";

export async function bundleWorker(file) {
  const { outputFiles } = await build({
    entryPoints: [file],
    conditions: ["workerd", "worker"],
    external: ["cloudflare:workers", "node:async_hooks"],
    bundle: true,
    format: "esm",
    write: false,
  });
  return outputFiles[0].text;
}

/** Runs a Worker for the current test. Its `url` leads straight to it, so that it sees the client's own connection. */
export async function startWorkerd({ script, flags = [], redis }) {
  const logged = [];
  const miniflare = new Miniflare({
    script,
    modules: true,
    compatibilityDate: "2026-04-01",
    compatibilityFlags: flags,
    handleStructuredLogs: ({ message }) => void logged.push(message),
    cf: false,
    host: "127.0.0.1",
    telemetry: { enabled: false },
    unsafeDirectSockets: [{ host: "127.0.0.1" }],
    bindings: {
      UPSTASH_REDIS_REST_URL: redis.url,
      UPSTASH_REDIS_REST_TOKEN: redis.token,
      UPSTASH_DISABLE_TELEMETRY: "1",
    },
  });
  onTestFinished(() => miniflare.dispose());
  return { url: await miniflare.unsafeGetDirectURL(), logged };
}
