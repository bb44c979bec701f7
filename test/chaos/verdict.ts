/** What the audit can hold against a shop. */
export const DAMAGE = {
  lostUpdates: "lost updates",
  lostOrders: "answers lost or changed",
  misjudged: "answers untrue to the stock",
  writtenTwice: "orders written twice",
  unitsAdrift: "units unaccounted for",
  unitsOversold: "units oversold",
  negativeWrites: "negative stock written",
  callsLandedTwice: "calls whose writes landed twice",
  resultsWithoutWrites: "results whose writes did not land",
  deniedWrites: "writes of calls told that they had no effect",
};

/** What shows that the storm struck batches. */
export const BATCH_EVIDENCE = {
  othersInHand: "others' orders in hand at a stop or kill",
  toldBatchFailed: "callers told that their batch failed",
  outlivedHolder: "callers served after their holder died unwritten",
};

/** A storm that was too mild, or a shop that sold too little, would pass without proving anything. */
function weaknesses({ faults, sold, soldOut, unanswered, crashes }, minimumSales) {
  return [
    ...Object.keys(faults).map((name) => !faults[name] && `the fault "${name}" never happened`),
    sold < minimumSales && `only ${sold} orders were sold, of at least ${minimumSales}`,
    !soldOut && "nothing sold out",
    unanswered && `${unanswered} orders were never answered`,
    crashes.length && `sellers ended by themselves: ${crashes.join(", ")}`,
  ];
}

function breaches(result) {
  return [
    ...Object.entries(DAMAGE).map(([field, name]) => result[field] && `${name}: ${result[field]}`),
    ...result.untypedErrors.map((error) => `an error that is no LockError: ${error}`),
  ];
}

const asControl = ({ lostUpdates }) => [!lostUpdates && "no update was lost, so the storm proves nothing"];

/** The shops that are no controls, with the evidence that each must show. */
const EVIDENCE = {
  fenced: [],
  batching: ["othersInHand", "toldBatchFailed"],
  transacting: ["othersInHand", "outlivedHolder"],
};

export const missingEvidence = (shop, result) => (EVIDENCE[shop] ?? []).filter((field) => !result[field]);

const asFenced = (shop, result) => [
  ...breaches(result),
  ...missingEvidence(shop, result).map((field) => `there were no ${BATCH_EVIDENCE[field]}`),
];

/** The reasons why a run fails, given each shop's result by its name. */
export function judge(results, minimumSales) {
  return Object.entries(results).flatMap(([shop, result]) =>
    [...weaknesses(result, minimumSales), ...(EVIDENCE[shop] ? asFenced(shop, result) : asControl(result))]
      .filter(Boolean)
      .map((problem) => `${shop}: ${problem}`),
  );
}
