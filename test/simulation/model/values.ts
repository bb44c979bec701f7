// The numbers that the workload keeps in the store. The model applies each write in the order in which the store
// ran it, so a history is serializable exactly when each transaction finds here what its work had read.
import { EPOCH } from "../world/process.js";

/** Long after any run. */
export const FAR_OFF = EPOCH + 86_400_000;

/** A holder adds one to a counter. A writer without a lock adds this, so that the two can be told apart. */
export const RESTOCK = 1000;

export const counterKey = (place) => `data:count:${place}`;

/** Transactions pay from one into another, whatever their keys. A name is a key, or a hash's key and a field. */
export const ALLOWANCE = "data:allowance";
export const ACCOUNTS = ["data:account", ALLOWANCE, "data:accounts ann", "data:accounts bob"];

export function partsOf(name) {
  const [key, field] = name.split(" ");
  return { key, field };
}

export function increment(name, amount) {
  const { key, field } = partsOf(name);
  return field ? ["HINCRBY", key, field, amount] : ["INCRBY", key, amount];
}

/** The others start out missing. The allowance has an expiry, which it must keep. */
export function openAccounts({ world, ledger }) {
  world.store.execute(["SET", ALLOWANCE, 5, "PXAT", FAR_OFF]);
  noteWrites(ledger, { [ALLOWANCE]: 5 });
}

export const numberAt = ({ values }, name) => values[name] ?? 0;

export function noteWrites(ledger, changes) {
  ledger.values = { ...ledger.values, ...changes };
}

const agree = (values, reads) => Object.entries(reads).every(([name, read]) => (values[name] ?? 0) === read);

/** A run of a transaction's work is landing. No loss in the store excuses a stale value. */
export function judgeSerial({ ledger }, claim, { mark, reads, sets, adds }) {
  const found = () => Object.keys(reads).map((name) => numberAt(ledger, name));
  if (!agree(ledger.values, reads))
    claim.check(false, "serializable", `${mark} had read ${JSON.stringify(reads)}, and landed on ${found()}`);
  const sums = Object.entries(adds).map(([name, amount]) => [name, numberAt(ledger, name) + amount]);
  noteWrites(ledger, { ...sets, ...Object.fromEntries(sums) });
}

/** For a verdict without writes: whether all that it read was true at one moment since this one. */
export const wereTrueTogether = ({ pastValues }, reads, since) =>
  pastValues.some(({ values }, at) => !(pastValues[at + 1]?.at < since) && agree(values, reads));

/** The store holds what the model does. */
export function judgeValues({ ledger, world: { store } }, claim, names) {
  for (const name of names) {
    const { key, field } = partsOf(name);
    const found = store.execute(field ? ["HGET", key, field] : ["GET", key]) ?? undefined;
    const expected = ledger.values[name];
    if (String(found) !== String(expected))
      claim.check(false, "all or nothing", `left ${found} in ${name} instead of ${expected}`);
  }
  if (names.includes(ALLOWANCE))
    claim.check(store.peek(ALLOWANCE).expiresAt === FAR_OFF, "expiry kept", "changed the allowance's expiry");
}
