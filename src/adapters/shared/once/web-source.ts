import { cloneOf } from "../rereadable.js";
import { bodyContent, formContent, type ReadText, unreadableBody } from "./content.js";
import type { Source } from "./options.js";

/** A body that has been read, as Hono's request keeps it. */
export interface CachedBody {
  bodyCache: object;
  arrayBuffer(): Promise<ArrayBuffer>;
  formData(): Promise<FormData>;
}

interface Head {
  method: string;
  url: URL;
  header(name: string): string | null | undefined;
}

export function httpSource({ method, url, header }: Head, readBody: (read: ReadText) => unknown): Source {
  url.searchParams.sort();
  return {
    // Behind a proxy, the URL may name the instance that happened to get the request.
    origin: header("x-forwarded-host") ?? header("host") ?? url.host,
    route: `${method} ${url.pathname}`,
    content: async (read) => ({ query: url.search, body: await readBody(read) }),
  };
}

/** Leaves the body for the handler to read. */
export function webSource(request: Request, cached?: CachedBody): Source {
  const { method, headers } = request;
  const head = { method, url: new URL(request.url), header: (name: string) => headers.get(name) };

  return httpSource(head, async (read) => {
    const contentOf = (bytes: ArrayBuffer): Promise<unknown> =>
      bodyContent(new Uint8Array(bytes), headers.get("content-type"), read);
    if (!request.bodyUsed) return contentOf(await cloneOf(request).arrayBuffer());
    if (!cached || !Object.keys(cached.bodyCache).length) throw unreadableBody("it has already been read");
    // Bytes made from a cached form would have a new boundary.
    if ("formData" in cached.bodyCache) return formContent(await cached.formData());
    return contentOf(await cached.arrayBuffer());
  });
}
