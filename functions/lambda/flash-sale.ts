import middy from "@middy/core";
import { isLockError } from "lockstile";
import { deadlineOf } from "lockstile/lambda";
import { createFlashSale } from "../shop/claims.js";
import { parseClaim } from "../shop/input.js";
import { accept, answerLockErrors, toHttp } from "./http.js";
import { locks } from "./locks.js";

const claim = createFlashSale(locks);

/** A database that fails leaves a claim's outcome unknown. A claim is safe to repeat, so ask for that, as for an order. */
function blameDatabase(error: Error): never {
  throw isLockError(error.cause, "LOCK_UNAVAILABLE") ? error.cause : error;
}

export const handler = middy()
  .use(accept(parseClaim))
  .use(answerLockErrors())
  .handler(({ input }, context) =>
    claim(input, { deadline: deadlineOf(context) }).then(toHttp, blameDatabase),
  );
