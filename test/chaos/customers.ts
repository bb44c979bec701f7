import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { saleOf } from "./orders.js";
import { seededRandom } from "./random.js";
import { LEASE } from "./shops.js";

const CUSTOMERS = 8;
const LONGEST_CALL = 5 * LEASE;
const MAX_TRIES = 40;

/** Customers order without pause. Each repeats an order, under the same id, until some seller settles it. */
export function startCustomers(seed, sellers, makeOrder) {
  const tally = { answers: [], unanswered: 0, untypedErrors: new Set(), calls: [] };
  const waiting = new Set();
  const progress = new EventEmitter();
  let orders = 0;
  let open = true;

  async function ask(seller, order) {
    const signal = AbortSignal.timeout(LONGEST_CALL);
    const call = { id: `${tally.calls.length}`, order, seller, receiptKey: saleOf(order).receiptKey };
    tally.calls.push(call);
    waiting.add(call);
    try {
      const request = {
        method: "POST",
        headers: { "call-id": call.id },
        body: JSON.stringify(order),
        signal,
      };
      const response = await fetch(seller.url, request);
      call.answer = { status: response.status, body: await response.json() };
      return call.answer;
    } finally {
      waiting.delete(call);
    }
  }

  async function insist(order, random) {
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      const answer = await ask(random.pick(sellers), order).catch(() => undefined);
      if (answer?.status < 500) return tally.answers.push({ order, answer });
      if (answer?.body.untypedError) tally.untypedErrors.add(answer.body.untypedError);
      await sleep(100);
    }
    tally.unanswered++;
  }

  async function shop() {
    while (open) {
      const number = orders++;
      const random = seededRandom(seed, `order-${number}`);
      const order = makeOrder(number, random);
      // One in ten is a double click, which two sellers may work on at once.
      const clicks = random.below(10) ? [1] : [1, 2];
      await Promise.all(clicks.map(() => insist(order, random)));
      progress.emit("order");
    }
  }

  const shopping = Promise.all(Array.from({ length: CUSTOMERS }, shop));
  return {
    calls: tally.calls,
    /** The storm is paced by orders, so that a slow machine gets the same storm as a fast one. */
    async moreOrders(count) {
      for (let seen = 0; seen < count; seen++) await once(progress, "order");
    },
    /** The calls whose orders are in this write, and were sent to other sellers and not to its writer. */
    othersIn(write, writer) {
      const inWrite = [...waiting].filter(({ receiptKey }) => write.includes(`"${receiptKey}"`));
      const own = inWrite.filter(({ seller }) => seller === writer).map(({ receiptKey }) => receiptKey);
      return own.length ? inWrite.filter(({ receiptKey }) => !own.includes(receiptKey)) : [];
    },
    async leave() {
      open = false;
      await shopping;
      return tally;
    },
  };
}
