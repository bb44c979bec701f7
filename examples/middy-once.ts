// `withLock` wraps the handler itself, so every middleware runs for a repeat as it did for the first request.
import middy from "@middy/core";
import cors from "@middy/http-cors";
import httpErrorHandler from "@middy/http-error-handler";
import type { APIGatewayProxyEventV2 as Event } from "aws-lambda";
import type { Locks } from "lockstile";
import { withLock } from "lockstile/lambda";

declare const locks: Locks;
declare function userOf(event: Event): string;
declare function placeOrder(body: string | undefined): Promise<string>;

export const handler = middy<Event>()
  .use([cors(), httpErrorHandler()])
  .handler(
    withLock(
      {
        locks,
        key: (event: Event) => `orders:${userOf(event)}`,
        once: { id: (event) => event.headers["idempotency-key"], caller: userOf },
      },
      async (event) => ({ statusCode: 201, body: await placeOrder(event.body) }),
    ),
  );
