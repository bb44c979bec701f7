// An error on its way from the holder to its caller, whose framework must answer it as it would the original.
import { isLockError, type LockError } from "../base/errors.js";
import { errorResponse } from "../base/http-answer.js";
import { cutToBytes, isLongerThan } from "../base/text.js";
import { within } from "../base/time.js";

const MOST_TEXT_BYTES = 4096;
const MOST_BODY_BYTES = 32 * 1024;
/** All callers of the batch wait while a response's body is read. */
const LONGEST_BODY_READ = 250;
/** What error handlers read, beside the message. */
const FIELDS = ["name", "code", "statusCode", "status", "expose", "applied"] as const;

interface PassedResponse {
  status: number;
  headers: [string, string][];
  body: string;
}

export interface PassedError {
  name?: string;
  message: string;
  stack?: string;
  headers?: object;
  /** What its `getResponse` gives. A lock's error makes its own, and logs itself then. */
  response?: PassedResponse | "lock";
}

type Fields = Record<string, unknown>;

const isShortScalar = (value: unknown): boolean =>
  /^(string|number|boolean)$/.test(typeof value) && !isLongerThan(MOST_TEXT_BYTES, `${value}`);

const shortScalarsOf = (entries: (readonly [string, unknown])[]): Fields =>
  Object.fromEntries(entries.filter(([, value]) => isShortScalar(value)));

/** Whether it tells its caller that the request was turned down, which is no fault of the server's. */
export function isClientError(reason: unknown): boolean {
  const { statusCode, status } = Object(reason) as Fields;
  const code = Number(statusCode ?? status);
  return code >= 400 && code < 500;
}

/** One error may be thrown for many inputs, and its body can be read only once. */
const responses = new WeakMap<object, Promise<PassedResponse | undefined>>();

async function readResponse(error: { getResponse(): Response }, message: string): Promise<PassedResponse> {
  const response = error.getResponse();
  const body = await within(LONGEST_BODY_READ, response.text()).catch(() => undefined);
  const fits = body !== undefined && !isLongerThan(MOST_BODY_BYTES, body);
  const headers: [string, string][] = [];
  response.headers.forEach((value, name) => void (name !== "content-length" && headers.push([name, value])));
  return { status: response.status, headers, body: fits ? body : message };
}

function responseOf(
  error: Fields,
  message: string,
): Promise<PassedResponse | undefined> | "lock" | undefined {
  if (typeof error.getResponse !== "function") return undefined;
  if (isLockError(error)) return "lock";
  const response = responses.get(error) ?? readResponse(error as never, message).catch(() => undefined);
  responses.set(error, response);
  return response;
}

/** The reason may be anything that can be thrown, such as a plain `{ statusCode, message }`. */
export async function toPassedError(reason: unknown): Promise<PassedError> {
  const isObject = typeof reason === "object" && reason !== null;
  const error = (isObject ? reason : { message: String(reason) }) as Fields;
  const textOf = (value: unknown): string =>
    typeof value === "string" ? cutToBytes(MOST_TEXT_BYTES, value) : "";
  const message = textOf(error.message);
  // A sale that is over refuses thousands, and nobody reads their stacks.
  const stack = isClientError(error) ? "" : textOf(error.stack);
  const headers = shortScalarsOf(Object.entries(Object(error.headers)));
  const response = await responseOf(error, message);
  return {
    ...shortScalarsOf(FIELDS.map((name) => [name, error[name]])),
    message,
    ...(stack && { stack }),
    ...(Object.keys(headers).length && { headers }),
    ...(response && { response }),
  };
}

export function fromPassedError({ name = "Error", message, stack, response, ...fields }: PassedError): Error {
  const error = name === "TypeError" ? new TypeError(message) : new Error(message);
  Object.assign(error, name !== error.name && { name }, fields, stack && { stack });
  if (!response) return error;
  const getResponse = (): Response =>
    response === "lock" ? errorResponse(error as LockError) : new Response(response.body || null, response);
  return Object.defineProperty(error, "getResponse", { value: getResponse });
}
