import type { Lease, Locks } from "lockstile";
import { leaseOf, toResponse, withLock } from "lockstile/edge";
import { expectTypeOf } from "vitest";

declare const locks: Locks;
declare function locksFor(env: Env): Locks;
type Env = { URL: string };
type Worker = {
  fetch(request: Request, env: Env, context: { waitUntil(run: unknown): void }): Promise<Response>;
};
type Route = { params: Promise<{ sku: string }> };
declare class NextRequest extends Request {
  nextUrl: URL;
}

const plain = withLock({ locks, key: (request) => request.url }, (request) => {
  expectTypeOf(leaseOf(request)).toEqualTypeOf<Lease>();
  return new Response();
});
expectTypeOf(plain).toExtend<Worker["fetch"]>();
plain(new Request("https://shop.example"));

const fromHandler = withLock(
  { locks: (_request, env) => locksFor(env), key: (request) => request.url },
  async (_request: Request, _env: Env) => new Response(),
);
expectTypeOf<Parameters<typeof fromHandler>>().toEqualTypeOf<[Request, Env]>();

const fromOptions = withLock(
  { locks: (_request: Request, env: Env) => locksFor(env), key: (request) => request.url },
  async (request) => new Response(request.url),
);
expectTypeOf<Parameters<typeof fromOptions>>().toEqualTypeOf<[Request, Env]>();

const shortKey = withLock(
  { locks, key: (request: Request) => request.url },
  async (_request: Request, env: Env) => new Response(env.URL),
);
expectTypeOf<Parameters<typeof shortKey>>().toEqualTypeOf<[Request, Env]>();

const partlyAnnotated = withLock(
  { locks: (_request, env: Env) => locksFor(env), key: (request) => request.url },
  async (request) => new Response(request.url),
);
expectTypeOf<Parameters<typeof partlyAnnotated>>().toEqualTypeOf<[Request, Env]>();

const shortKeyLooseHandler = withLock(
  { locks, key: (request) => request.url },
  async (_request, env: Env) => new Response(env.URL),
);
expectTypeOf(shortKeyLooseHandler).toExtend<Worker["fetch"]>();

export default {
  fetch: withLock(
    { locks: (_request, env) => locksFor(env), key: (request) => request.url },
    (_request, env) => {
      expectTypeOf(env).toEqualTypeOf<Env>();
      return new Response();
    },
  ),
} satisfies Worker;

const next = withLock(
  { locks, key: async (request, { params }) => request.nextUrl.host + (await params).sku },
  async (_request: NextRequest, _route: Route) => new Response(),
);
expectTypeOf<Parameters<typeof next>>().toEqualTypeOf<[NextRequest, Route]>();

expectTypeOf(locks.run("a", () => new Response()).catch(toResponse)).resolves.toEqualTypeOf<Response>();

// @ts-expect-error: a handler answers with a Response
withLock({ locks, key: "a" }, () => "text");
// @ts-expect-error: and so does onBusy
withLock({ locks, key: "a", onBusy: () => "text" }, () => new Response());

const once = withLock(
  { locks, key: "a", once: { id: (request) => request.url, caller: (request) => request.nextUrl.host } },
  (request: NextRequest, _route: Route) => new Response(request.url),
);
expectTypeOf<Parameters<typeof once>>().toEqualTypeOf<[NextRequest, Route]>();
const counted = withLock({ locks, key: "a", once: { id: "k", caller: false } }, (request) =>
  Response.json(leaseOf(request).attempt),
);
expectTypeOf<Parameters<typeof counted>>().toEqualTypeOf<[Request]>();
// @ts-expect-error: only once counts attempts
withLock({ locks, key: "a" }, (request) => Response.json(leaseOf(request).attempt));
// @ts-expect-error: once needs a caller
withLock({ locks, key: "a", once: { id: "a" } }, () => new Response());
// @ts-expect-error: once needs an id
withLock({ locks, key: "a", once: { caller: false } }, () => new Response());
