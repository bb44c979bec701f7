// What `once` compares of a method's call. A request among its arguments counts as in that platform's adapter.
import { isLambdaContext } from "../shared/lambda-context.js";
import { bodyContent, isMultipart, unreadableBody } from "../shared/once/content.js";
import { functionOf, lambdaSource } from "../shared/once/lambda-source.js";
import type { Source } from "../shared/once/options.js";
import { type CachedBody, httpSource, webSource } from "../shared/once/web-source.js";

/** As Node, Express and Fastify have it. */
interface NodeRequest {
  method: string;
  url: string;
  originalUrl?: string;
  headers: Record<string, string | undefined>;
  socket: unknown;
  body?: unknown;
}

const isWebRequest = (arg: unknown): arg is Request =>
  typeof (arg as Request | null)?.clone === "function" && typeof (arg as Request).method === "string";

function isNodeRequest(arg: unknown): arg is NodeRequest {
  const { method, url, headers, socket } = Object(arg) as NodeRequest;
  // A socket has methods, so no parsed input passes for one.
  return Boolean(method && url && headers) && typeof Object(socket).destroy === "function";
}

function nodeSource({ method, url, originalUrl = url, headers, body }: NodeRequest): Source {
  const head = { method, url: new URL(`http://host${originalUrl}`), header: (name: string) => headers[name] };
  return httpSource(head, (read) => {
    const isSent = Number(headers["content-length"]) > 0 || headers["transfer-encoding"];
    if (isSent && body === undefined) throw unreadableBody("no parser has read it");
    if (isMultipart(headers["content-type"])) throw unreadableBody("its parser keeps the files elsewhere");
    return bodyContent(body, headers["content-type"], read);
  });
}

/** The request itself, or the one in Hono's context. */
export const webRequestOf = (arg: unknown): Request | undefined =>
  [arg, Object(arg).req?.raw].find(isWebRequest);

function sourceOf(arg: unknown): Source {
  const request = webRequestOf(arg);
  if (request) return webSource(request, (arg as { req?: CachedBody }).req);
  return isNodeRequest(arg) ? nodeSource(arg) : lambdaSource(arg, {});
}

const isSignal = (value: unknown): boolean => value instanceof AbortSignal;

/** What a platform adds to each call: a context, a signal, and Lambda's callback or Middy's `{ signal }`. */
function isPlumbing(arg: unknown, previous: unknown): boolean {
  const { waitUntil, signal } = Object(arg) as { waitUntil?: unknown; signal?: unknown };
  if (isLambdaContext(arg) || isSignal(arg) || typeof waitUntil === "function") return true;
  return isLambdaContext(previous) && (typeof arg === "function" || isSignal(signal));
}

export function methodSource(self: unknown, method: string, args: readonly unknown[]): Source {
  // The class of `this`, so that two subclasses which inherit one method are told apart.
  const className = (typeof self === "function" ? self : Object(self).constructor)?.name;
  const sources = args.map((arg, at) =>
    arg === undefined || isPlumbing(arg, args[at - 1]) ? undefined : sourceOf(arg),
  );
  const request = sources.find((source) => source?.route);
  return {
    // The handlers of different functions often have one class name and one method name.
    origin: JSON.stringify([
      className,
      method,
      functionOf(args.find(isLambdaContext) ?? {}),
      request?.origin,
    ]),
    host: request?.host,
    route: request?.route,
    // By position and not as an array, so that an argument that is left out equals one that is undefined.
    content: async (read) => ({ ...(await Promise.all(sources.map((source) => source?.content(read)))) }),
  };
}
