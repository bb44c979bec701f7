import middy from "@middy/core";
import { deadlineOf } from "lockstile/lambda";
import { createFlashSale } from "../shop/claims.js";
import { parseClaim } from "../shop/input.js";
import { accept, answerLockErrors, toHttp } from "./http.js";
import { locks } from "./locks.js";

const claim = createFlashSale(locks);

export const handler = middy()
  .use(accept(parseClaim))
  .use(answerLockErrors())
  .handler(async ({ input }, context) => toHttp(await claim(input, { deadline: deadlineOf(context) })));
