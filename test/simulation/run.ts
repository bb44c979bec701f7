import { Client } from "./client.js";
import { Failovers } from "./faults/failover.js";
import { injectNetworkFaults } from "./faults/network.js";
import { maybeWriteFromOutside } from "./faults/outsider.js";
import { injectProcessFaults } from "./faults/process.js";
import { injectStoreFaults } from "./faults/store.js";
import { History } from "./history.js";
import { NOTICE, TEXT } from "./model/commits.js";
import { judgeCommand } from "./model/index.js";
import { Ledger } from "./model/ledger.js";
import { judgeIdleProcess, judgeIdleStore } from "./model/leftovers.js";
import { Told } from "./model/told.js";
import { openAccounts } from "./model/values.js";
import { createScenario } from "./scenario.js";
import { callAndDie, chooseCommonKeys, keepBusy } from "./workload/index.js";
import { createWorld } from "./world/index.js";
import { createRandom } from "./world/random.js";

/** Half of the longest wait, so that a waiter who is never served shows as stuck rather than as busy. */
const TIME_LIMIT = 1_800_000;

/** Runs one seed from start to end. Only one may run at a time. `changes` replace settings of its scenario. */
export async function simulate(seed, { keepLines = false, ...changes } = {}) {
  const scenario = { ...createScenario(seed, createRandom(-seed)), ...changes };
  const world = createWorld({ seed, roundTrip: scenario.roundTrip, jitter: 0.5, push: scenario.push });
  const history = new History(world.clock, keepLines);
  const run = {
    scenario,
    world,
    history,
    ledger: new Ledger(world),
    clients: new Map(),
    claimsByName: new Map(),
    claimsByOwner: new Map(),
    /** Of the requests so far: their bodies, and by nonce when their tries began. */
    bodies: new Set(),
    madeAt: new Map(),
    /** Claims whose caller has a lease in hand. */
    holders: new Set(),
    inspections: new Set(),
    /** Transfers that wait for a process to adopt them. */
    transfers: [],
    operations: 0,
    healed: false,
    heal() {
      if (!run.healed) history.record("world", "faults healed");
      run.healed = true;
    },
  };

  Object.assign(run, chooseCommonKeys(run));
  world.store.execute(["MSET", TEXT, "text", NOTICE, "text"]);
  openAccounts(run);
  run.told = new Told(run);
  if (scenario.replicaLag) run.failovers = new Failovers(run, () => startServer(run));
  injectNetworkFaults(run);
  const afterCommand = injectStoreFaults(run);
  world.network.onCommand = (_, reply, exchange) => {
    judgeCommand(run, reply, exchange);
    afterCommand();
    maybeWriteFromOutside(run, exchange);
    run.failovers?.afterCommand();
  };
  for (let count = 0; count < scenario.processes; count++) startServer(run);
  for (let count = 0; count < scenario.arrivals?.count; count++) {
    const main = (client) => callAndDie(run, client, { isFirst: count === 0 });
    world.clock.at(count * scenario.arrivals.gap, () => startClient(run, main));
  }
  history.count(`push: ${scenario.push}`);
  history.count(`store: ${scenario.loss ? "loses writes" : "keeps writes"}`);

  await runToTheEnd(run);
  const { counts, lines, violation } = history;
  return { seed, scenario, counts, lines, violation };
}

/** A process that makes call after call, and is replaced when it is killed. */
function startServer(run) {
  // Two callers at once share the SDK client, as they do in a server.
  const length = run.world.random.pick([1, 1, 1, 2]);
  const main = (client) => Promise.all(Array.from({ length }, () => keepBusy(run, client)));
  startClient(run, main, () => startServer(run));
}

function startClient(run, main, onKilled = () => {}) {
  const { world } = run;
  world.spawn(async (process) => {
    const client = new Client(run, process);
    run.clients.set(process, client);
    injectProcessFaults(run, client, onKilled);
    await main(client);
    client.finished = true;
    const judge = () => client.observe(() => judgeIdleProcess(run, client));
    judge();
    client.observe(() => world.clock.at(client.retriesUntil + 1, judge));
  });
}

async function runToTheEnd(run) {
  const { world, history } = run;
  const onThrow = (error) => history.check(false, "nothing throws", "world", error?.stack ?? error);
  process.on("unhandledRejection", onThrow);
  const drained = await world.run(TIME_LIMIT).catch(onThrow);
  process.off("unhandledRejection", onThrow);

  for (const client of run.clients.values()) {
    const { process, finished } = client;
    if (process.dead) continue;
    history.check(finished, "liveness", process.name, "never finished");
    judgeIdleProcess(run, client);
  }
  history.check(drained, "liveness", "world", "never came to rest");
  judgeIdleStore(run);
  run.told.judge();
}
