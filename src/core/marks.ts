// Remembers which ids are done, for an adapter whose platform delivers finished work again.
import { scripts } from "./lua.generated.js";
import { POLICIES } from "./store/policies.js";
import { withoutMark } from "./store/replies.js";
import { request } from "./store/request.js";
import type { Store } from "./store/store.js";
import { keyOf } from "./store/wire.js";
import { digest } from "./text.js";

/** With their scores, so many fit on Lua's stack. */
const IDS_IN_A_COMMAND = 1000;

export interface Marks {
  /** `keep` is in milliseconds. */
  add(ids: readonly string[], keep: number): Promise<void>;
  has(ids: readonly string[]): Promise<boolean[]>;
}

export function createMarks(store: Store, scope: string): Marks {
  async function send(ids: readonly string[], keep?: number): Promise<boolean[]> {
    if (!ids.length) return [];
    const lists = Array.from({ length: Math.ceil(ids.length / IDS_IN_A_COMMAND) }, (_, index) =>
      ids.slice(index * IDS_IN_A_COMMAND, (index + 1) * IDS_IN_A_COMMAND),
    );
    const name = await digest(scope);
    const declared = { marks: keyOf(store.layout.homeOf([[name]]).prefix, "marks", name) };
    const call = { preloaded: {}, declared, args: { keep }, lists };
    const [, found] = await request(store, () => store.run(scripts.marks, call), POLICIES.holder(store));
    return Array.from(withoutMark(found), (digit) => digit === "1");
  }
  return { add: async (ids, keep) => void (await send(ids, keep)), has: (ids) => send(ids) };
}
