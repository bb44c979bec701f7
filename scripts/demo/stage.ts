import { setTimeout as sleep } from "node:timers/promises";
import { InvokeCommand, LambdaClient, type LambdaClientConfig } from "@aws-sdk/client-lambda";
import type { HttpResult } from "../../functions/lambda/http.js";
import type { Answer } from "../../functions/shop/answers.js";

export const MAX_CONCURRENCY = 100;
const MAX_ATTEMPTS = 10;

/** One deployment of the shop, on AWS or offline. */
export interface Stage {
  name: string;
  client: LambdaClient;
}

export interface Reply extends Answer {
  serverTiming: string;
}

export function createClient(config: LambdaClientConfig): LambdaClient {
  // The SDK is pinned to a release that runs on Node 20, so its notice about later releases is only noise.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";
  return new LambdaClient({
    ...config,
    // Every call is safe to repeat, and a new account's low concurrency limit throttles many.
    maxAttempts: MAX_ATTEMPTS,
    // The default of 50 sockets would cap the concurrency unseen.
    requestHandler: {
      httpAgent: { maxSockets: MAX_CONCURRENCY },
      httpsAgent: { maxSockets: MAX_CONCURRENCY },
      requestTimeout: 30_000,
      throwOnRequestTimeout: true,
    },
  });
}

/** A function that threw counts as a 500. */
async function invoke(stage: Stage, functionName: string, input: object): Promise<Reply> {
  const command = new InvokeCommand({ FunctionName: functionName, Payload: JSON.stringify(input) });
  const { Payload, FunctionError } = await stage.client.send(command).catch((error: Error) => {
    throw new Error(`Cannot invoke ${functionName}: ${error.name}: ${error.message}`);
  });
  const result: HttpResult & { errorType?: string; errorMessage?: string } = JSON.parse(
    Payload?.transformToString() ?? "{}",
  );
  if (FunctionError) {
    return { status: 500, body: { code: result.errorType, message: result.errorMessage }, serverTiming: "" };
  }
  // A function without an HTTP route answers with its body alone.
  if (result.statusCode === undefined) return { status: 200, body: { ...result }, serverTiming: "" };
  return {
    status: Number(result.statusCode),
    body: JSON.parse(result.body ?? "{}"),
    serverTiming: String(result.headers?.["Server-Timing"] ?? ""),
  };
}

/** Sends the same input again while the function fails, as when its lock is busy. The id makes that safe. */
export async function call(stage: Stage, name: string, input: object, expected: number[]): Promise<Reply> {
  const functionName = `lockstile-shop-${stage.name}-${name}`;
  for (let attempt = 1; ; attempt++) {
    const reply = await invoke(stage, functionName, input);
    if (expected.includes(reply.status)) return reply;
    if (reply.status < 500 || attempt === MAX_ATTEMPTS) {
      throw new Error(`${functionName} failed on attempt ${attempt}: ${JSON.stringify(reply.body)}`);
    }
    await sleep(100 * attempt);
  }
}
