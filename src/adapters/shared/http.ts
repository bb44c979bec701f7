import type { LockError } from "../../core/errors.js";

export interface HttpAnswer {
  statusCode: number;
  headers: Record<string, string>;
  body: string;
}

/** The one mapping from errors to HTTP. */
export const httpAnswer = ({ statusCode = 500, headers, code, expose, message }: LockError): HttpAnswer => ({
  statusCode,
  headers: { "Content-Type": "application/json", ...headers },
  body: JSON.stringify({ code, message: expose ? message : "Internal Server Error" }),
});

/** Work that answers 5xx has failed, so it may be tried again at once, whatever `minHold` says. */
export const isFailure = (status: unknown): boolean => (status as number) >= 500;
