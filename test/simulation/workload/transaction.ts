// Orders that each add one to a counter and leave a mark. Some also pay from one account into another, some only
// look, and some repeat each other. Some are flawed, and must fail alone.
import { field } from "lockstile";
import { judgeAbortedFollower } from "../model/batch.js";
import { FAILING_SHAPES, NOTICE } from "../model/commits.js";
import { Order } from "../model/transaction.js";
import { ACCOUNTS, ALLOWANCE, increment, partsOf } from "../model/values.js";
import { chooseBatch, choosePadding, optionsOf } from "./batch.js";
import { CANCELLED, callFor, deny, outcomeOf } from "./choices.js";

const FLAWS = ["throws", "throws", "forgets an expiry", ...Object.keys(FAILING_SHAPES)];
/** Two orders that write so many keys do not fit in one request. */
const BULK = 700;

function toReadable(name) {
  const parts = partsOf(name);
  return parts.field ? field(parts.key, parts.field) : parts.key;
}

/** The payee's account is read and set, or added to unread. */
function choosePayment({ scenario, world: { random } }, flaw) {
  if (flaw === "forgets an expiry") return { accounts: [ALLOWANCE] };
  if (!random.chance(scenario.payments)) return { accounts: [] };
  const payer = random.pick(ACCOUNTS);
  const payee = random.pick(ACCOUNTS.filter((account) => account !== payer));
  return { payer, payee, accounts: random.chance(0.5) ? [payer, payee] : [payer] };
}

/** The same id may come under other keys, and with another item. */
function chooseRequest({ scenario, world: { random } }) {
  if (!random.chance(scenario.orderIds)) return undefined;
  return {
    id: random.pick([1, 2, 3, 4, 5, 6]),
    item: random.chance(0.9) ? "tea" : "jam",
    keep: random.pick([300, 3000, 60_000]),
  };
}

export async function transaction(run, client) {
  const { random } = run.world;
  const flaw = random.chance(0.15) ? random.pick(FLAWS) : undefined;
  const request = chooseRequest(run);
  const order = new Order(run, client, chooseBatch(run, client, ["order", "return"]), { flaw, request });
  const first = order.offer;
  const { read, ...options } = optionsOf(first);
  const call = client.locks.transaction(
    {
      ...options,
      read: (input) => [...read(input), ...input.accounts.map(toReadable)],
      ...(request && {
        once: { id: () => request.id, fingerprint: request.item, keep: `${request.keep}ms` },
      }),
    },
    (input, tx) => work(order.offer, input, tx),
  );
  const input = {
    from: order.name,
    ...choosePayment(run, flaw),
    onlyLooks: !flaw && !request && random.chance(0.1),
    readsMore: random.chance(0.15),
    isBulky: random.chance(run.scenario.bulkyOrders),
    padding: choosePadding(run),
  };
  const { value, error } = await callFor(first, "transaction", (signal) =>
    call(input, { signal, deadline: first.deadline }),
  );
  // Its last offer is known once that has left the process.
  client.observe(() => judgeCall(order, value, error));
}

function work(holder, { from, accounts, payer, payee, onlyLooks, readsMore, isBulky, padding }, tx) {
  const { run, client, counter } = holder;
  const { order } = run.claimsByName.get(from);
  holder.leasedAt ??= client.process.now;
  holder.check(!readsMore || tx.value(NOTICE) === "text", "batch", "lacks a key that an input wanted read");
  const reads = Object.fromEntries(
    [counter, ...accounts].map((name) => [name, Number(tx.value(toReadable(name)))]),
  );
  const { mark, sets, adds } = order.noteRun(holder, { reads, onlyLooks });
  if (onlyLooks) return { mark, padding };

  function set(name, value) {
    sets[name] = value;
    const keepsExpiry = name === ALLOWANCE && order.flaw !== "forgets an expiry";
    tx.set(toReadable(name), value, keepsExpiry ? { ttl: "keep" } : {});
  }
  set(counter, reads[counter] + 1);
  if (order.flaw === "forgets an expiry") set(ALLOWANCE, 0);
  const own = [["APPEND", order.key, `${mark};`]];
  for (const command of FAILING_SHAPES[order.flaw]?.(own) ?? own) tx.write(command);
  if (isBulky) tx.write(["DEL", ...Array.from({ length: BULK }, (_, count) => `${order.key}:${count}`)]);
  if (order.flaw === "throws" || reads[payer] < 1) throw Object.assign(new Error(mark), { statusCode: 409 });
  if (!payer) return { mark, padding };

  set(payer, reads[payer] - 1);
  if (payee in reads) set(payee, reads[payee] + 1);
  else {
    adds[payee] = 1;
    tx.write(increment(payee, 1));
  }
  return { mark, padding };
}

function judgeCall(order, value, error) {
  const { offer, offers } = order;
  offer.stopListening();
  judgeAbortedFollower(offer, offers[0].abortedAt);
  if (error === CANCELLED || /^LOCK_(BUSY|UNAVAILABLE)$/.test(error?.code)) {
    order.ruleOut(outcomeOf(error));
    // Its signal, its deadline or the end of its wait may have kept it from being offered again.
    const isOver = error === CANCELLED || offer.client.process.wallTime() >= offer.deadline;
    if (error.message.includes("keep changing")) order.judgeChanging();
    else if (!isOver || !(offer.takenBy.length || offer.batchToken)) return deny(offer, error);
  } else if (!error) order.judgeResult(value);
  else if (error.code === "LOCK_BATCH_FAILED") order.judgeFailure(error);
  else if (error.code === "LOCK_RESULT_MISSING") order.judgeMissingResult();
  else if (error.code === "LOCK_MISMATCH") order.judgeMismatch();
  else order.judgeRejection(error);
  if (error) offer.judgeSecrecy(error);
  offer.judgeReleased({ isFinal: true });
}
