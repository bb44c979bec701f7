import { randomUUID } from "node:crypto";

/** The context of one invocation, whose time runs out. */
export function lambdaContext(ms = 60_000) {
  const end = Date.now() + ms;
  return {
    functionName: "shop",
    awsRequestId: randomUUID(),
    getRemainingTimeInMillis: () => end - Date.now(),
  };
}
