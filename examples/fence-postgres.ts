// The row refuses a holder that is too late. fence-postgres.sql has the table.
import type { Locks } from "lockstile";

declare const locks: Locks;
/** A pool or a client of `pg`. */
declare const db: { query(sql: string, values: unknown[]): Promise<{ rows: { stock: number }[] }> };

async function update(sql: string, ...values: unknown[]) {
  const [row] = (await db.query(`UPDATE items ${sql} RETURNING stock`, values)).rows;
  if (!row) throw new Error("A later holder has the item, or it does not exist");
  return row;
}

export const sellOne = (sku: string) =>
  locks.run(sku, async ({ token }) => {
    const { stock } = await update("SET fence = $2 WHERE sku = $1 AND fence <= $2", sku, token);
    if (stock < 1) return false;
    await update("SET stock = $3 WHERE sku = $1 AND fence = $2", sku, token, stock - 1);
    return true;
  });
