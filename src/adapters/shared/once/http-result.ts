// A result such as `{ statusCode, headers, body }`, from a Lambda handler or a method.
import { addHeaders, type HttpResult, isHttpEvent, statusOf } from "../lambda-http.js";
import { REPLAY_HEADER, withoutCookies } from "./format.js";

/** Nothing for a result whose `statusCode` is missing, or is no HTTP status. */
export function httpStatusOf(result: unknown): number | undefined {
  const status = Number(statusOf(result));
  return status >= 100 && status < 600 ? status : undefined;
}

const isHttpResult = (result: unknown): result is HttpResult => httpStatusOf(result) !== undefined;

/** Stores a result without its cookies, and resolves to it as JSON gives it back, with them. */
export async function storeResult(
  result: unknown,
  store: (result: unknown) => Promise<unknown>,
): Promise<unknown> {
  if (!isHttpResult(result)) return store(result);
  const { headers, multiValueHeaders, cookies } = result;
  const withCookies = Object.entries({ headers, multiValueHeaders, cookies }).filter(([, value]) => value);
  const stored = await store({
    ...result,
    headers: withoutCookies(headers),
    multiValueHeaders: withoutCookies(multiValueHeaders),
    cookies: undefined,
  });
  return { ...(stored as object), ...Object.fromEntries(withCookies) };
}

/** Any other result keeps its shape, since middleware further out must find what it found the first time. */
export function markAsReplay(result: unknown, event: unknown): unknown {
  const takesHeaders = isHttpResult(result) && (isHttpEvent(event) || result.headers);
  return takesHeaders ? addHeaders(result, REPLAY_HEADER, event) : result;
}
