import { NETWORK_FAULTS } from "./faults/network.js";
import { LOSSES } from "./faults/store.js";
import { FOR_EVER } from "./workload/choices.js";

const FLAT = [["a"], ["b"], ["c"]];
// With look-alikes that must not conflict: 1 and 10, and a string that only resembles a path.
const TREE = [
  ["shop"],
  ["shop", "1"],
  ["shop", "10"],
  ["shop", "1", "tea"],
  ["shop", "1", "jam"],
  ["shop/1"],
];

/** Callers keep coming, and their platform kills each at the same age. */
const dyingCallers = (random) => ({
  arrivals: { count: 14, gap: random.pick([400, 700, 1000]), age: random.pick([1000, 2000, 3000, 3000]) },
  keys: random.pick([[["a"]], FLAT.slice(0, 2), FLAT, TREE.slice(0, 4), TREE.slice(0, 3)]),
  processes: random.pick([0, 0, 1]),
  operations: 30,
  ttls: [3000],
  longestWork: 30,
  transfers: 0,
});

/** Patient callers for several keys each, who wait for each other and for a slow holder. */
const carts = () => ({
  keys: [...FLAT, ["d"], ["e"], ["f"], ...TREE.slice(0, 2)],
  wantsNeighbours: true,
  processes: 7,
  operations: 25,
  ttls: [3000],
  waits: [FOR_EVER],
  manyKeys: 0.85,
  longHolds: 0.45,
  batches: 0,
  onces: 0,
  reservations: 0,
});

/** Most callers want one batch. */
const hotItem = (random) => ({
  batches: 0.8,
  transactions: 0,
  waits: [0, 500, 5000, FOR_EVER],
  cancels: 0.2,
  aimedRate: 0.03,
  processes: 6,
  operations: 50,
  longestWork: random.pick([10, 30, 100]),
});

/** The same for a transaction. Its work takes no time, so only eager and patient callers make a queue. */
const sale = (random) => ({
  ...hotItem(random),
  batches: 0.85,
  transactions: 1,
  aimedRate: 0.01,
  processes: 7,
  waits: [500, 5000, FOR_EVER],
  longestWork: 10,
  outsideWrites: random.pick([0, 0.1, 0.6]),
  deadlines: random.pick([0, 0.4]),
});

/** Most callers repeat a few requests. */
const repeats = (random) => ({
  onces: 0.9,
  maxWaiters: 0.15,
  batches: 0,
  processes: 5,
  longestWork: random.pick([10, 30, 100]),
});

/** Most callers run steps of one reservation, which outlasts their leases. */
const jobs = (random) => ({
  reservations: 0.95,
  batches: 0,
  onces: 0,
  aimedRate: 0.02,
  ttls: [400],
  longestWork: random.pick([10, 30, 100]),
});

/** Plain locks wait for a reservation while its steps run, on its key and on related paths. */
const checkout = (random) => ({
  ...jobs(random),
  keys: TREE.slice(0, 4),
  reservations: 0.6,
  processes: 5,
  waits: [500, 5000, FOR_EVER],
  transfers: 0.4,
});

/** By the seed's remainder. Other seeds have no crowd. */
const CROWDS = { 1: dyingCallers, 2: carts, 3: hotItem, 4: jobs, 5: repeats, 6: sale, 7: checkout };

/** From here on, every fifth seed has a replica that lags and takes over. */
export const FIRST_REPLICA_SEED = 201;

const CALM = {
  networkFaultRate: 0,
  outageRate: 0,
  pauseRate: 0,
  killRate: 0,
  aimedRate: 0,
  losesAnswers: false,
};

function withReplica({ slack, arrivals }, seed, random) {
  const replicaLag = random.pick([2, 8, 20]);
  // In a third of these seeds the replica is the only thing that fails, so nothing excuses going on without it.
  const isCalm = seed % 3 === 2 && !arrivals;
  // A grant may take a second request, and each waits for up to two transfers.
  const replica = { replicaLag, replicas: seed % 2 ? undefined : 1, slack: 2 * slack + 4 * replicaLag };
  return { ...replica, onlyReplicaFails: isCalm, ...(isCalm && CALM) };
}

/**
 * The settings of one run. Each run switches on only some features and faults, since a rare interleaving of two
 * of them is more likely when the others keep out of the way.
 */
export function createScenario(seed, random) {
  const sometimes = (probability, value) => (random.chance(probability) ? value : 0);
  const some = (choices) => [random.pick(choices), ...choices.filter(() => random.chance(0.3))];
  const crowd = CROWDS[seed % 9];
  const stormy = random.chance(crowd === dyingCallers || crowd === carts ? 0.4 : 0.9);
  const rate = (probability, least, most) =>
    stormy ? sometimes(probability, random.anyScale(least, most)) : 0;
  const roundTrip = random.pick([2, 8, 20]);
  const scenario = {
    roundTrip,
    /** What the network and late timers may add to a bound on time. */
    slack: 4 * roundTrip + 20,
    push: random.pick(["working", "working", "silent", "absent"]),
    keys: random.pick([[["a"]], FLAT, FLAT, TREE, TREE, [...FLAT, ...TREE], [...FLAT, ...TREE]]),
    processes: random.pick([2, 3, 3, 4, 6]),
    /** Calls into the library, after which no process starts anything new. */
    operations: 60,
    ttls: some([100, 400, 1000, 1000, 3000, 3000, 3000, 10_000]),
    waits: [0, 50, 500, 5000, 5000, FOR_EVER],
    longestWork: random.pick([10, 30, 100, 600]),

    manyKeys: sometimes(0.6, 0.3),
    shared: sometimes(0.5, random.between(0.1, 0.6)),
    limited: sometimes(0.4, random.between(0.1, 0.8)),
    minHolds: sometimes(0.4, 0.2),
    maxHolds: sometimes(0.3, 0.2),
    maxWaiters: sometimes(0.3, 0.3),
    longHolds: 0,
    deadlines: sometimes(0.4, 0.2),
    cancels: sometimes(0.5, 0.2),
    transfers: sometimes(0.5, 0.2),
    forcedReleases: sometimes(0.4, 0.1),
    batches: sometimes(0.3, random.between(0.2, 0.6)),
    /** The share of those that are transactions. */
    transactions: random.pick([0, 0.5, 1]),
    bulkyOrders: sometimes(0.2, 0.3),
    /** The shares of transactions that move money between accounts which all keys share, and that have an id. */
    payments: sometimes(0.7, random.between(0.3, 1)),
    orderIds: sometimes(0.6, random.between(0.3, 1)),
    /** After each command, by a writer who takes no lock. */
    outsideWrites: sometimes(0.3, random.anyScale(0.02, 0.5)),
    onces: sometimes(0.35, random.between(0.2, 0.7)),
    reservations: sometimes(0.4, random.between(0.2, 0.8)),

    networkFaults: some(Object.keys(NETWORK_FAULTS)),
    networkFaultRate: rate(0.85, 0.02, 0.25),
    outageRate: rate(0.3, 0.003, 0.02),
    pauseRate: rate(0.5, 0.0005, 0.01),
    killRate: rate(0.4, 0.0005, 0.005),
    /** Of pauses and kills, in the few moments that matter most: in a step, or with other callers' inputs in hand. */
    aimedRate: 0,
    flushRate: rate(0.3, 0.005, 0.05),
    cutsStreams: stormy && random.chance(0.4),
    skewsClocks: stormy && random.chance(0.5),
    /** A few hot items lose the replies that bring large answers. Chance alone seldom keeps the resend away for long enough. */
    losesAnswers: seed % 180 === 93,
    /** Every fifth seed runs on a store that loses what it acknowledged, in one way. */
    loss: seed % 5 === 0 ? Object.keys(LOSSES)[(seed / 5) % 4] : undefined,
    ...crowd?.(random),
  };
  const hasReplica = seed >= FIRST_REPLICA_SEED && seed % 5 === 1;
  return { ...scenario, ...(hasReplica && withReplica(scenario, seed, random)) };
}
