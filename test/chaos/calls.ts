// The shop's receipts would hide a claim that is served twice, so each call of a batch also signs a ledger.
const LEDGER = "chaos:calls";

export const signLedger = (callId) => ["RPUSH", LEDGER, callId];

/** These promise that the call's input never reached the work. */
const REFUSALS = ["LOCK_BUSY", "LOCK_UNAVAILABLE"];

/** Compares what each call was told, if anything, with how often Redis's log shows its writes. */
export function auditCalls(calls, history) {
  const signatures = history.filter(([name, key]) => name.toUpperCase() === "RPUSH" && key === LEDGER);
  const times = new Map();
  for (const [, , id] of signatures) times.set(id, (times.get(id) ?? 0) + 1);

  const count = (test) => calls.filter(test).length;
  const hasResult = ({ answer }) => answer?.status < 500;
  const wasDenied = ({ answer }) => answer?.body.applied === 0 || REFUSALS.includes(answer?.body.code);
  return {
    callsLandedTwice: count(({ id }) => times.get(id) > 1),
    resultsWithoutWrites: count((call) => hasResult(call) && !times.has(call.id)),
    deniedWrites: count((call) => wasDenied(call) && times.has(call.id)),
    toldBatchFailed: count(({ answer }) => answer?.body.code === "LOCK_BATCH_FAILED"),
    outlivedHolder: count((call) => call.isStranded && hasResult(call)),
  };
}
