// Node 20 cancels an unread body when its clone is collected, so each clone lives as long as that body.
const clones = new WeakMap<ReadableStream, Body>();

export function cloneOf<Message extends Request | Response>(message: Message): Message {
  const clone = message.clone() as Message;
  if (message.body) clones.set(message.body, clone);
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
