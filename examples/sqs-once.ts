// Ships each order once, even if it is sent again under a new message id.
import type { Locks } from "lockstile";
import { lockEachRecord } from "lockstile/lambda";

declare const locks: Locks;
declare function ship(order: { id: string; sku: string }): Promise<void>;

export const handler = lockEachRecord(
  {
    locks,
    key: (record) => JSON.parse(record.body).sku,
    once: { name: "ship", id: (record) => JSON.parse(record.body).id },
  },
  (record) => ship(JSON.parse(record.body)),
);
