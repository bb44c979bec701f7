// Which calls are one request. `name`, `id` and `caller` separate requests, and all else is compared.
import type { Facet } from "../base/errors.js";
import type { Segments } from "../base/key-types.js";
import { namesOf, toSegment } from "../base/keys.js";
import { check } from "../base/options.js";
import { digest } from "../base/text.js";
import { digestContent } from "./fingerprint.js";
import type { OnceRequest } from "./request.js";
import type { ForgetOptions, OnceOptions } from "./types.js";

/** What an adapter can see of a request besides its content. */
export interface RequestContext {
  /** The format of its answer. */
  kind?: string | undefined;
  /** The function, queue, method or host that it came through. A `name` takes its place. */
  origin?: string | undefined;
  /** The host that it came through, where `origin` does not have it. */
  host?: string | undefined;
  /** Its HTTP method and path. */
  route?: string | undefined;
}

export interface RequestOptions extends Omit<OnceOptions, "id" | "caller" | "fingerprint">, ForgetOptions {
  id?: OnceOptions["id"] | undefined;
  fingerprint?: unknown;
  /** What release 0.3 made of the same content, where that differs. */
  earlierFingerprint?: unknown;
  context?: RequestContext | undefined;
}

export function checkName(name: unknown): void {
  check(name === undefined || (name && typeof name === "string"), "name", "a non-empty string");
}

const isIdAlone = ({ name, caller = false }: ForgetOptions): boolean =>
  name === undefined && caller === false;

/** The digest under which a request's result and record are stored. */
export async function digestId(id: readonly Segments[], { name, caller }: ForgetOptions): Promise<string> {
  checkName(name);
  if (isIdAlone({ name, caller })) return digest(namesOf(id));
  return digest({
    id: namesOf(id),
    name,
    caller: caller === undefined || caller === false ? undefined : toSegment(caller, "The caller"),
  });
}

/**
 * A facet is compared only where both requests have it. So what release 0.3 did not compare, or compared in another
 * way, has a facet of its own, and is reported as the one that users know.
 */
const LATER_FACETS = { host: "origin", content: "fingerprint" } as const;

export type StoredFacet = Facet | keyof typeof LATER_FACETS;

export function toDifferences(facets: readonly StoredFacet[]): Facet[] {
  const known: Partial<Record<StoredFacet, Facet>> = LATER_FACETS;
  return [...new Set(facets.map((facet) => known[facet] ?? (facet as Facet)))];
}

export interface Identity extends Pick<OnceRequest, "id" | "description" | "implied"> {
  /** The digest of its content, or "" where none is compared. */
  fingerprint: string;
}

export async function identify(
  paths: readonly Segments[],
  idPaths: readonly Segments[],
  { name, caller, fingerprint: content = false, earlierFingerprint, context = {} }: RequestOptions,
): Promise<Identity> {
  const { kind = "", origin, host, route } = context;
  const digestOf = (text: string | undefined): string | Promise<string> =>
    text === undefined ? "" : digest(text);
  const exact = content === false ? "" : digestContent(content);
  const facets: Record<StoredFacet, string | Promise<string>> = {
    keys: digest(namesOf(paths)),
    kind: digestOf(kind),
    origin: digestOf(name === undefined ? origin : undefined),
    route: digestOf(route),
    fingerprint: earlierFingerprint === undefined ? exact : digestContent(earlierFingerprint),
    host: digestOf(name === undefined ? host?.toLowerCase() : undefined),
    content: exact,
  };
  const words = Object.entries(facets).map(async ([facet, value]) => `${facet}:${await value}`);
  const [id, ...description] = await Promise.all([digestId(idPaths, { name, caller }), ...words]);
  // A result that has no record was stored under the digest of its keys.
  const implied = isIdAlone({ name, caller }) ? `keys:${id}` : "";
  return { id, description: description.join(" "), implied, fingerprint: await facets.fingerprint };
}
