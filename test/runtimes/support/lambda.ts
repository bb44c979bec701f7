import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { gate } from "../../support/promises.js";
import { databaseOf, RUNTIMES, start } from "./programs.js";

/** The flags of the nodejs24.x runtime. */
const CLIENT = [
  "node",
  "--no-experimental-require-module",
  "--no-experimental-detect-module",
  `${RUNTIMES}/node_modules/aws-lambda-ric/index.mjs`,
];

/**
 * One instance of a function for the current test: AWS's runtime client, with Lambda's side of the Runtime API.
 * As on Lambda, the process is frozen whenever it asks for its next event, and killed at the timeout.
 */
export async function startInstance(store, root, handler) {
  /** Resolves to the client's open request for an event, once the process is frozen. */
  let idle = gate();
  let current = {};

  const api = createServer(async (request, response) => {
    const step = request.url.split("/").at(-1);
    if (step === "next") {
      program.child.kill("SIGSTOP");
      return idle.open(response);
    }
    const streamed = request.headers["lambda-runtime-function-response-mode"] === "streaming";
    if (streamed) request.on("data", (chunk) => current.chunks.push(chunk));
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return;
    current.outcome = streamed ? { streamed: { ...request.trailers } } : { [step]: JSON.parse(body) };
    response.writeHead(202).end();
  });
  await once(api.listen(0, "127.0.0.1"), "listening");

  const env = {
    ...databaseOf(store),
    _HANDLER: handler,
    LAMBDA_TASK_ROOT: root,
    AWS_LAMBDA_RUNTIME_API: `127.0.0.1:${api.address().port}`,
    AWS_EXECUTION_ENV: "AWS_Lambda_nodejs24.x",
    AWS_LAMBDA_FUNCTION_NAME: "under-test",
    AWS_LAMBDA_FUNCTION_VERSION: "$LATEST",
    AWS_LAMBDA_FUNCTION_MEMORY_SIZE: "512",
    AWS_LAMBDA_LOG_GROUP_NAME: "group",
    AWS_LAMBDA_LOG_STREAM_NAME: "stream",
  };
  const program = start(CLIENT, { cwd: root, env });
  onTestFinished(async () => {
    await program.stop();
    api.close().closeAllConnections();
  });
  if (await Promise.race([idle.then(() => false), program.ended])) {
    throw new Error(`${handler} did not load:\n${program.output}`);
  }

  async function run(invocation, event, timeout) {
    const next = await idle;
    idle = gate();
    current = invocation;
    next.writeHead(200, {
      "Content-Type": "application/json",
      "Lambda-Runtime-Aws-Request-Id": invocation.id,
      "Lambda-Runtime-Deadline-Ms": Date.now() + timeout,
      "Lambda-Runtime-Invoked-Function-Arn": "arn:aws:lambda:us-east-1:000000000000:function:under-test",
    });
    next.end(JSON.stringify(event));
    program.child.kill("SIGCONT");
    const timer = setTimeout(() => {
      instance.killed = true;
      program.stop();
    }, timeout);
    const exit = await Promise.race([idle.then(() => undefined), program.ended]);
    clearTimeout(timer);
    if (instance.killed) return { timedOut: true };
    return exit ? { crashed: exit } : invocation.outcome;
  }

  const instance = {
    killed: false,
    log: () => program.output,
    /** Once the process is frozen or dead, resolves to one of `response`, `error`, `streamed`, `timedOut` and `crashed`. */
    invoke(event = {}, { timeout = 50_000 } = {}) {
      const invocation = { id: randomUUID(), chunks: [] };
      const received = () => Buffer.concat(invocation.chunks).toString();
      return Object.assign(run(invocation, event, timeout), { id: invocation.id, received });
    },
  };
  return instance;
}
