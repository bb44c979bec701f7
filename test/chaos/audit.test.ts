import { expect, test } from "vitest";
import { decideClaim } from "../../functions/shop/claims.js";
import { decideOrder } from "../../functions/shop/orders.js";
import { audit } from "./audit.js";
import { auditCalls, signLedger } from "./calls.js";
import { judge } from "./verdict.js";

const reading = (stock) => ({ value: (key) => (key === "shop:stock:tea" ? String(stock) : null) });

/** An order for tea, decided by a seller who read this much stock. */
function sale(orderId, quantity, stockRead) {
  const order = { orderId, items: [{ sku: "tea", quantity }] };
  const { answer, writes } = decideOrder(order, reading(stockRead));
  return { order, answer, write: writes[0].map(String) };
}

/** The claims of these customers, decided in one batch. */
function batch(customers, stockRead) {
  const claims = customers.map((customerId) => ({ customerId, sku: "tea" }));
  const written = new Map();
  const tx = {
    value: (key) => written.get(key) ?? reading(stockRead).value(key),
    set: written.set.bind(written),
  };
  const answers = claims.map((order) => ({ order, answer: decideClaim(order, tx) }));
  return { write: ["MSET", ...[...written].flat()], answers };
}

function auditOf(answers, applied = answers) {
  const history = applied.map(({ write }) => write);
  const books = new Map([["shop:stock:tea", "10"]]);
  for (const [, ...pairs] of history) {
    for (let at = 0; at < pairs.length; at += 2) books.set(pairs[at], pairs[at + 1]);
  }
  return audit({ opening: { tea: 10 }, answers, books, history });
}

const clean = {
  lostUpdates: 0,
  lostOrders: 0,
  misjudged: 0,
  writtenTwice: 0,
  unitsAdrift: 0,
  unitsOversold: 0,
  negativeWrites: 0,
};
const [first, second] = [sale("a", 4, 10), sale("b", 5, 6)];

test("sales in turn pass, with a refusal and a repeated answer among them", () => {
  const refused = sale("c", 2, 1);
  const found = auditOf([first, second, first, refused], [first, second, refused]);
  expect(found).toEqual({ ...clean, sold: 2, soldOut: 1, largestBatch: 1 });
});

test("a sale from stale stock is a lost update, and oversells", () => {
  const found = auditOf([first, sale("b", 7, 10)]);
  expect(found).toMatchObject({ ...clean, lostUpdates: 1, misjudged: 1, unitsAdrift: 4, unitsOversold: 1 });
});

test("a stale write is found even when a later write hides it", () => {
  const last = sale("c", 1, 1);
  const found = auditOf([first, second, last], [first, second, first, last]);
  expect(found).toMatchObject({ ...clean, lostUpdates: 1, misjudged: 1, writtenTwice: 1 });
});

test("a resend that erases nothing is not counted as a lost update", () => {
  expect(auditOf([first], [first, first])).toMatchObject({ ...clean, writtenTwice: 1 });
});

test("an acknowledged order that was never stored is lost", () => {
  expect(auditOf([first, second], [first])).toMatchObject({ ...clean, lostOrders: 1, unitsAdrift: 5 });
});

test("negative stock is found", () => {
  const negative = { ...first, write: first.write.with(-1, "-1") };
  expect(auditOf([negative]).negativeWrites).toBe(1);
});

test("a batch passes that sells the last unit, repeats an answer and refuses the rest", () => {
  const last = batch(["c", "c", "d"], 1);
  const found = auditOf([first, second, ...last.answers], [first, second, last]);
  expect(found).toEqual({ ...clean, sold: 3, soldOut: 1, largestBatch: 1 });
});

test("a batch from stale stock is a lost update, even if it leaves less than there was", () => {
  const [one, stale] = [batch(["a"], 10), batch(["b", "c"], 10)];
  const found = auditOf([...one.answers, ...stale.answers], [one, stale]);
  expect(found).toMatchObject({ ...clean, lostUpdates: 1, misjudged: 2, unitsAdrift: 1 });
});

test("customers who get each other's answers are found", () => {
  const { write, answers } = batch(["a", "b"], 10);
  const swapped = answers.map(({ order }, at) => ({ order, answer: answers[1 - at].answer }));
  expect(auditOf(swapped, [{ write }])).toMatchObject({ ...clean, lostOrders: 2 });
});

test("a refusal while there was stock is found", () => {
  const refused = batch(["a"], 0);
  expect(auditOf(refused.answers, [refused])).toMatchObject({ ...clean, misjudged: 1 });
});

const sound = { ...clean, sold: 100, soldOut: 1, faults: { kill: 1 }, crashes: [], untypedErrors: [] };
const control = { ...sound, lostUpdates: 1 };

test("a run passes when the fenced shop is exact and the control is not", () => {
  expect(judge({ fenced: sound, control }, 100)).toEqual([]);
});

test("a run fails when a control loses nothing", () => {
  expect(judge({ fenced: sound, control: sound }, 100)).toEqual([
    expect.stringMatching(/^control: no update/),
  ]);
});

test.each([
  ...Object.keys(clean).map((field) => ({ [field]: 1 })),
  { faults: { kill: 0 } },
  { sold: 99 },
  { soldOut: 0 },
  { unanswered: 1 },
  { crashes: ["SIGSEGV"] },
  { untypedErrors: ["TypeError"] },
])("a run fails when the fenced shop has %j", (flaw) => {
  expect(judge({ fenced: { ...sound, ...flaw }, control }, 100)).toEqual([
    expect.stringMatching(/^fenced: /),
  ]);
});

const batching = { ...sound, othersInHand: 3, toldBatchFailed: 2 };

test.each([{ othersInHand: 0 }, { toldBatchFailed: 0 }, { lostOrders: 1 }])(
  "a run fails when the batching shop has %j",
  (flaw) => {
    expect(judge({ batching }, 100)).toEqual([]);
    expect(judge({ batching: { ...batching, ...flaw } }, 100)).toEqual([
      expect.stringMatching(/^batching: /),
    ]);
  },
);

const transacting = { ...sound, othersInHand: 3, outlivedHolder: 1 };

test.each([{ outlivedHolder: 0 }, { callsLandedTwice: 1 }, { resultsWithoutWrites: 1 }, { deniedWrites: 1 }])(
  "a run fails when the transacting shop has %j",
  (flaw) => {
    expect(judge({ transacting }, 100)).toEqual([]);
    expect(judge({ transacting: { ...transacting, ...flaw } }, 100)).toEqual([
      expect.stringMatching(/^transacting: /),
    ]);
  },
);

const result = { status: 200, body: {} };
const failure = (body) => ({ status: 503, body });

test.each([
  [result, 1, {}],
  [result, 0, { resultsWithoutWrites: 1 }],
  [result, 2, { callsLandedTwice: 1 }],
  [undefined, 1, {}],
  [undefined, 2, { callsLandedTwice: 1 }],
  [failure({ applied: "unknown" }), 1, {}],
  [failure({ applied: 0 }), 0, {}],
  [failure({ applied: 0 }), 1, { deniedWrites: 1 }],
  [failure({ code: "LOCK_BUSY" }), 1, { deniedWrites: 1 }],
])("a call that was told %j, and whose writes landed %i times, shows %j", (answer, times, damage) => {
  const found = auditCalls([{ id: "7", answer }], Array(times).fill(signLedger("7")));
  expect(found).toMatchObject({ callsLandedTwice: 0, resultsWithoutWrites: 0, deniedWrites: 0, ...damage });
});
