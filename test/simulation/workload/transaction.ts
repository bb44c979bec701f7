// Orders that each add one to a counter and leave a mark. Some are flawed, and must fail alone.
import { judgeAbortedFollower } from "../model/batch.js";
import { FAILING_SHAPES, NOTICE } from "../model/commits.js";
import { Order } from "../model/transaction.js";
import { chooseBatch, choosePadding, optionsOf } from "./batch.js";
import { CANCELLED, callFor, deny, outcomeOf } from "./choices.js";

const FLAWS = ["throws", "throws", ...Object.keys(FAILING_SHAPES)];
/** Two orders that write so many keys do not fit in one request. */
const BULK = 501;

export async function transaction(run, client) {
  const { random } = run.world;
  const flaw = random.chance(0.15) ? random.pick(FLAWS) : undefined;
  const order = new Order(run, client, chooseBatch(run, client, ["order", "return"]), flaw);
  const first = order.offer;
  const call = client.locks.transaction(optionsOf(first), (input, tx) => work(order.offer, input, tx));
  const input = {
    from: order.name,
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

function work(holder, { from, readsMore, isBulky, padding }, tx) {
  const { run, client, counter } = holder;
  const { order } = run.claimsByName.get(from);
  holder.leasedAt ??= client.process.now;
  holder.check(!readsMore || tx.value(NOTICE) === "text", "batch", "lacks a key that an input wanted read");
  const value = Number(tx.value(counter)) + 1;
  const mark = order.noteRun(holder, value);

  tx.set(counter, value);
  const own = [["APPEND", order.key, `${mark};`]];
  for (const command of FAILING_SHAPES[order.flaw]?.(own) ?? own) tx.write(command);
  if (isBulky) tx.write(["DEL", ...Array.from({ length: BULK }, (_, count) => `${order.key}:${count}`)]);
  if (order.flaw === "throws") throw Object.assign(new Error(from), { statusCode: 409 });
  return { mark, value, padding };
}

function judgeCall(order, value, error) {
  const { offer, offers } = order;
  offer.stopListening();
  judgeAbortedFollower(offer, offers[0].abortedAt);
  if (error === CANCELLED || /^LOCK_(BUSY|UNAVAILABLE)$/.test(error?.code)) {
    order.ruleOut(outcomeOf(error));
    // Its signal or its deadline may have kept it from being offered again.
    const isOver = error === CANCELLED || offer.client.process.wallTime() >= offer.deadline;
    if (!isOver || !(offer.takenBy.length || offer.batchToken)) return deny(offer, error);
  } else if (!error) order.judgeResult(value);
  else if (error.code === "LOCK_BATCH_FAILED") order.judgeFailure(error);
  else if (error.code === "LOCK_RESULT_MISSING") order.judgeMissingResult();
  else order.judgeRejection(error);
  if (error) offer.judgeSecrecy(error);
  offer.judgeReleased({ isFinal: true });
}
