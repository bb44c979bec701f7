// Node 20 cancels a request's unread body when its clone is collected, so each clone lives as long as that body.
const clones = new WeakMap<ReadableStream, Request>();

export function cloneOf(request: Request): Request {
  const clone = request.clone();
  if (request.body) clones.set(request.body, clone);
  return clone;
}

const BODY_MEMBERS = new Set<unknown>(["arrayBuffer", "blob", "body", "bytes", "formData", "json", "text"]);

/**
 * A view of the request whose body is read from a clone, so that the handler can read it again. Cloning up
 * front would buffer uploads that no key function reads, and lose what a subclass adds, such as `nextUrl`.
 */
export const rereadable = (request: Request): Request =>
  new Proxy(request, {
    get(_, name) {
      if (name === "clone") return () => cloneOf(request);
      const from = BODY_MEMBERS.has(name) ? cloneOf(request) : request;
      const value: unknown = Reflect.get(from, name);
      return typeof value === "function" && name !== "constructor" ? value.bind(from) : value;
    },
  });
