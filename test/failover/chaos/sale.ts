// The callers of one group of servers, and the record of what they were told.
import { setTimeout as sleep } from "node:timers/promises";
import { isLockError } from "lockstile";

export const KINDS = ["run", "transaction", "once", "reservation"];
export const ITEMS = ["run", "transaction"];
export const SEAT_TERM = { for: "1h" };

/** In one slot, so that a cluster's failover strikes them all. */
export const key = (...parts) => `{a}:${parts.join(":")}`;

const WORK = 5;
const PAUSE = { rush: 50, failure: 100, calm: 1500 };

/** Repeats a call while the store is unavailable, as a caller would. */
export async function insist(call, tries = 10) {
  try {
    return await call();
  } catch (error) {
    if (tries === 1 || !isLockError(error, "LOCK_UNAVAILABLE")) throw error;
    await sleep(5 * PAUSE.failure);
    return insist(call, tries - 1);
  }
}

export class Sale {
  /** Each has a `kind`, an `order`, a `buyer` and `began`, and then `ended` with a `result` or an `error`. */
  calls = [];
  /** The id, each time that the work of `once` starts. */
  charges = [];
  /** Each result that `once` gave, as `{ id, charge }`. */
  receipts = [];
  /** Each reservation that was confirmed, as `{ seat, order, token }`. */
  seats = [];
  /** The key, each time that work began beside another holder's. */
  overlaps = [];
  isRush = false;

  #isOpen = true;
  #buyers = [];
  #holders = new Map();

  /** Starts a buyer of each kind, and returns their names. */
  join(locks, instance) {
    const ways = this.#waysToBuy(locks);
    return KINDS.map((kind) => {
      const buyer = `${kind}-${instance}`;
      this.#buyers.push(this.#keepBuying({ kind, buyer }, ways[kind]));
      return buyer;
    });
  }

  /** The same where each call is made by a new process, which `inProcess` runs it in. */
  joinCold(inProcess) {
    return KINDS.map((kind) => {
      const buyer = `${kind}-cold`;
      const buy = (order) => inProcess((locks) => this.#waysToBuy(locks)[kind](order));
      this.#buyers.push(this.#keepBuying({ kind, buyer, isCold: true }, buy));
      return buyer;
    });
  }

  async close() {
    this.#isOpen = false;
    await Promise.all(this.#buyers);
  }

  /** For work under a lock. An aborted signal excuses no overlap, since no lease here runs out. */
  async asHolder(name, work) {
    const count = (step) => this.#holders.set(name, (this.#holders.get(name) ?? 0) + step);
    if (this.#holders.get(name)) this.overlaps.push(name);
    count(1);
    await work();
    count(-1);
  }

  /** Its work is an effect outside Redis, and never throws, so nothing excuses a second start. */
  async pay(locks, id) {
    const charge = await locks.once(key("payment", id), async () => {
      const number = this.charges.push(id);
      await sleep(WORK);
      return number;
    });
    this.receipts.push({ id, charge });
    return charge;
  }

  /** Resolves to whether it got the seat. */
  async reserve(locks, seat, order) {
    try {
      const { token } = await locks.reservation(key("seat", seat), order).take(SEAT_TERM);
      this.seats.push({ seat, order, token });
      return true;
    } catch (error) {
      if (!isLockError(error, "LOCK_BUSY")) throw error;
      return false;
    }
  }

  #waysToBuy(locks) {
    /** Makes its own request, and beside it one for what the previous buyer asked for. */
    const withRival = (kind, ask) => async (order) => {
      const previous = this.calls.findLast((call) => call.kind === kind && call.order !== order);
      const asks = await Promise.allSettled([ask(order, order), previous && ask(previous.order, order)]);
      for (const { status, reason } of asks) if (status === "rejected") throw reason;
      return asks[0].value;
    };
    return {
      run: (order) =>
        locks.run(key("run"), { read: [key("run", "sold")] }, async (lease) => {
          const unit = Number(lease.value(key("run", "sold"))) + 1;
          await this.asHolder("run", () => sleep(WORK));
          const writes = [
            ["SET", key("run", "sold"), unit],
            ["RPUSH", key("run", "orders"), order],
          ];
          await lease.commit(writes, { release: true });
          return unit;
        }),
      transaction: locks.transaction(
        { name: "sell", key: key("transaction"), read: [key("transaction", "sold")], captures: [] },
        (order, tx) => {
          const unit = Number(tx.value(key("transaction", "sold"))) + 1;
          tx.set(key("transaction", "sold"), unit);
          tx.write(["RPUSH", key("transaction", "orders"), order]);
          return unit;
        },
      ),
      once: withRival("once", (id) => this.pay(locks, id)),
      reservation: withRival("reservation", (seat, order) => this.reserve(locks, seat, order)),
    };
  }

  async #keepBuying(who, buy) {
    for (let number = 0; this.#isOpen; number++) {
      const call = { ...who, order: `${who.buyer}-${number}`, began: performance.now() };
      this.calls.push(call);
      try {
        call.result = await buy(call.order);
      } catch (error) {
        call.error = error;
      }
      call.ended = performance.now();
      await sleep(call.error ? PAUSE.failure : PAUSE[this.isRush ? "rush" : "calm"]);
    }
  }
}
