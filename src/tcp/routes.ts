import type { ScriptCall } from "../core/store/transport.js";
import type { Address } from "./driver.js";
import type { KeyOn, Links } from "./links.js";

export type Page = [cursor: string, keys: string[]];

/** Takes each request to the server that it is for. */
export interface Routes {
  run(call: ScriptCall): Promise<unknown>;
  scan(cursor: string, options: string[]): Promise<Page>;
  /** A server that gets every published message. */
  anyNode(): Promise<Address | undefined>;
  keyOn: KeyOn;
}

export const toOneServer = (links: Links): Routes => ({
  run: (call) => links.to(undefined, call.timeout).run(call),
  scan: (cursor, options) => links.to(undefined).send(["SCAN", cursor, ...options]) as Promise<Page>,
  anyNode: async () => undefined,
  keyOn: (_, name) => name,
});
