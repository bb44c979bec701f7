import { setTimeout as sleep } from "node:timers/promises";
import { LEASE } from "./shops.js";

function pick(seller) {
  if (seller.disturbed) return undefined;
  seller.disturbed = true;
  return seller;
}

const pickAny = ({ sellers }, random) => random.shuffle(sellers).find(pick);
const pickAtSale = ({ sellers, network }) => network.catchSale((sender) => pick(sellers[sender]));

/** Catches a seller whose write settles orders for which customers are waiting at other sellers. */
async function pickAtBatch({ sellers, network, customers, onBatchCaught }) {
  let others;
  const caught = await network.catchSale((sender, body) => {
    others = customers.othersIn(body, sellers[sender]);
    return others.length > 0 && pick(sellers[sender]);
  });
  onBatchCaught(others.length);
  return { ...caught, others };
}

async function stopPastLease({ customers }, seller) {
  seller.stop();
  await sleep(1.5 * LEASE);
  // On a loaded machine time alone would not ensure that anybody else has had the lock meanwhile.
  await customers.moreOrders(12);
  seller.continue();
  seller.disturbed = false;
}

async function killAndReplace(seller, onDeath = () => {}) {
  await seller.kill();
  onDeath();
  await seller.start();
  seller.disturbed = false;
}

// The sale waits with its seller, as if the process had stopped between its last check and its write.
const stopAt = (catchSale) => async (stage) => {
  const { seller, deliver } = await catchSale(stage);
  await stopPastLease(stage, seller);
  deliver();
};

// The sale goes through, but its seller never hears so.
const killAt = (catchSale) => async (stage) => {
  const { seller, deliver } = await catchSale(stage);
  await killAndReplace(seller, deliver);
};

const FAULTS = {
  "stop at a write": stopAt(pickAtSale),
  "kill at a write": killAt(pickAtSale),
  "stop with others' orders": stopAt(pickAtBatch),
  "kill with others' orders, written": killAt(pickAtBatch),
  "kill with others' orders, unwritten": async (stage) => {
    const { seller, others } = await pickAtBatch(stage);
    for (const call of others) call.isStranded = true;
    await killAndReplace(seller);
  },
  "stop anywhere": (stage, random) => stopPastLease(stage, pickAny(stage, random)),
  "kill anywhere": (stage, random) => killAndReplace(pickAny(stage, random)),
  // Some leases outlast the outage, and some do not.
  "Redis restart": ({ database }, random) => database.crashAndRestart(random.below(LEASE)),
};

const ANYWHERE = ["stop anywhere", "kill anywhere", "Redis restart"];
export const ROUND = [...ANYWHERE, "stop at a write", "stop at a write", "kill at a write"];
export const BATCH_ROUND = [
  ...ANYWHERE,
  "stop with others' orders",
  "kill with others' orders, written",
  "kill with others' orders, unwritten",
];

/** Each of the faults strikes at its own moment. They overlap, but leave some sellers alone. */
export async function runRound(names, stage, randomFor, onFault) {
  const strike = async (name, index) => {
    const random = randomFor(index);
    await sleep(random.below(3 * LEASE));
    await FAULTS[name](stage, random);
    onFault(name);
  };
  await Promise.all(names.map(strike));
}
