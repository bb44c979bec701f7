// One SQL transaction serves all the buyers who wait for an item. stock-in-sql.sql has the tables.
//
// FOR UPDATE keeps the count right even if a holder outlasts its lock, so this needs no fencing token. After
// LockBatchError the SQL may have committed. Send the same order again: its row in `sales` stops a second
// sale.
import type { Locks } from "lockstile";

type Order = { id: string; sku: string };
type Sql = { query<Row>(text: string, values: unknown[]): Promise<{ rows: Row[] }> };
declare const locks: Locks;
/** Runs the work between BEGIN and COMMIT on one connection, and rolls back if it throws. */
declare function inTransaction<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result>;

const sellTogether = locks.batch({ name: "sell-sql", key: (order: Order) => order.sku }, (orders) =>
  inTransaction(async (sql) => {
    const { sku } = orders[0];
    const ids = orders.map(({ id }) => id);
    const stock = await sql.query<{ units: number }>("SELECT units FROM stock WHERE sku = $1 FOR UPDATE", [
      sku,
    ]);
    const sales = await sql.query<{ order_id: string }>(
      "SELECT order_id FROM sales WHERE sku = $1 AND order_id = ANY($2)",
      [sku, ids],
    );
    const soldBefore = new Set(sales.rows.map((sale) => sale.order_id));
    const soldNow = [...new Set(ids)].filter((id) => !soldBefore.has(id)).slice(0, stock.rows[0]?.units ?? 0);
    await sql.query("INSERT INTO sales SELECT $1, unnest($2::text[])", [sku, soldNow]);
    await sql.query("UPDATE stock SET units = units - $2 WHERE sku = $1", [sku, soldNow.length]);
    return ids.map((id) => soldBefore.has(id) || soldNow.includes(id));
  }),
);

/** Resolves to whether the order has a unit. Take `user` from the session. */
export async function sell(user: string, order: Order) {
  // An id that Postgres refuses would fail everybody in its batch.
  if (typeof order.id !== "string" || !/^[\w-]{1,64}$/.test(order.id)) throw new TypeError("Not an order id");
  // Two users may choose the same id.
  return sellTogether({ sku: order.sku, id: `${order.id}:${user}` });
}
