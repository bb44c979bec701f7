import type { MiddlewareObj } from "@middy/core";
import type { APIGatewayProxyEventV2, APIGatewayProxyStructuredResultV2 } from "aws-lambda";
import { isLockError } from "lockstile";
import { toResponse } from "lockstile/edge";
import { type Answer, BadInput } from "../shop/answers.js";
import { parseJson } from "../shop/input.js";
import { callerOfHttp } from "./caller.js";

export type HttpResult = APIGatewayProxyStructuredResultV2;

/** The event once `accept` has passed it. `receivedAt` is epoch milliseconds. */
export interface Accepted<Input> {
  input: Input;
  receivedAt: number;
}

const isHttp = (event: unknown): event is APIGatewayProxyEventV2 =>
  Boolean((event as Partial<APIGatewayProxyEventV2> | null)?.requestContext?.http);

/** An HTTP event carries its input in the query or the body. A direct invocation is its input. */
function inputOf(event: unknown): unknown {
  if (!isHttp(event)) return event;
  if (event.requestContext.http.method === "GET") return event.queryStringParameters ?? {};
  return parseJson(Buffer.from(event.body ?? "", event.isBase64Encoded ? "base64" : "utf8"));
}

/** Goes ahead of the lock, so that bad input is answered without a request to the store. */
export function accept<Input>(
  parse: (input: unknown, caller?: string) => Input,
): MiddlewareObj<Accepted<Input>> {
  return {
    before: async (request) => {
      try {
        const caller = isHttp(request.event) ? callerOfHttp(request.event) : undefined;
        const input = parse(inputOf(request.event), caller);
        request.event = { ...request.event, input, receivedAt: Date.now() };
      } catch (error) {
        if (!(error instanceof BadInput)) throw error;
        request.earlyResponse = toHttp(error.answer);
      }
    },
  };
}

/** For a handler that calls `locks` itself: the answers that the `lock` middleware would give. */
export function answerLockErrors(): MiddlewareObj {
  return {
    onError: async (request) => {
      if (!isHttp(request.event) || !isLockError(request.error)) return;
      const response = toResponse(request.error);
      const headers = Object.fromEntries(response.headers);
      request.response = { statusCode: response.status, headers, body: await response.text() };
    },
  };
}

export function toHttp({ status, body }: Answer, headers: Record<string, string> = {}): HttpResult {
  return {
    statusCode: status,
    headers: { "Content-Type": "application/json", ...headers },
    body: JSON.stringify(body),
  };
}

/** Call it when the work is done. The demo draws its timeline from this header. */
export function serverTiming(receivedAt: number, startedAt: number): Record<string, string> {
  const [wait, work] = [startedAt - receivedAt, Date.now() - startedAt];
  return { "Server-Timing": `received;desc=${receivedAt}, wait;dur=${wait}, work;dur=${work}` };
}
