// A primary that fails, and a replica that takes over with what it has.
import { isAboutReplica } from "../wire.js";
import { Replica } from "../world/replica.js";
import { captureStore, restoreStore } from "./store.js";

/** With the longest WAIT, still less than the time for which the library holds calls back. */
const LONGEST_CUT = 1500;
/** A write may need two transfers, so the replica is then up to 2 s behind. */
const SLOWEST_TRANSFER = 950;
const LONGEST_SLOWNESS = 12_000;
const LONGEST_WAIT = 3100;
const MOST_NEWCOMERS = 3;

export class Failovers {
  #run;
  #replica;
  #startProcess;
  #newcomers = 0;
  /** When a primary was last cut off and replaced. */
  #replacedAt = -Infinity;
  /** The requests whose WAIT the primary has not answered yet. */
  #waiting = new Set();
  /** When a process that was still finding out about replicas last found none. */
  #overlookedAt = -Infinity;

  constructor(run, startProcess) {
    this.#run = run;
    this.#startProcess = startProcess;
    this.#attachReplica();
  }

  afterCommand() {
    const { world, healed, clients, history, scenario } = this.#run;
    const { random, clock } = world;
    this.#replica.noteWrite();
    if (healed || !this.#replica.isWell || !random.chance(0.04)) return;
    // Otherwise most processes would begin without the replica, and few failovers would be left to judge.
    const isEarly = [...clients.values()].some((client) => client.isFindingOut);
    if (isEarly && (scenario.onlyReplicaFails || random.chance(0.9))) return;
    // The old primary's last WAIT may yet run out, and that silence would be a reason to go on without a replica.
    if (scenario.onlyReplicaFails && clock.now < this.#replacedAt + LONGEST_WAIT) return;

    const isSlow = random.chance(scenario.onlyReplicaFails ? 0.7 : 0.2);
    if (isSlow) this.#replica.slowness = random.between(60, SLOWEST_TRANSFER);
    else this.#replica.cutOff();
    history.record("store", `fault: replica ${isSlow ? "slow" : "cut off"}`);
    for (const { noteTrouble } of this.#waiting) noteTrouble();
    // Calls may be slow from now on, and fail.
    this.#run.ledger.loss = { at: Infinity, kind: "failover" };
    const lasts = isSlow ? random.anyScale(500, LONGEST_SLOWNESS) : random.anyScale(1, LONGEST_CUT);
    clock.after(lasts, () => this.#failOver());
    // A rush brings cold starts and lag together.
    if (isSlow && this.#newcomers++ < MOST_NEWCOMERS)
      clock.after(random.between(0, lasts), this.#startProcess);
  }

  /** Holds an answer back until its WAIT is over, and puts the count in. A primary that crashes calls `reset`. */
  confirm(exchange, answer, deliver, reset) {
    const { world, history, clients } = this.#run;
    const client = clients.get(exchange.process);
    const request = exchange.subscribes ? [] : JSON.parse(exchange.body);
    const isPipeline = Array.isArray(request[0]);
    const commands = isPipeline ? request : [request];
    const at = commands.findIndex(([name]) => name === "WAIT");
    if (commands[0][0] !== "WAIT" && isAboutReplica(commands[0])) this.#replica.noteWrite();
    // Without a confirmation, only a place in the queue is news that the caller must heed.
    const unconfirmed = answer.step?.status === "queued" ? answer.step : undefined;
    if (at < 0) return deliver({ ...answer, step: unconfirmed });

    const noteTrouble = () => {
      client.troubledUntil = Math.max(client.troubledUntil, world.clock.now);
      client.hiccupAt = world.clock.now;
      exchange.claim?.noteFault("unconfirmed");
    };
    const pending = { client, reset, noteTrouble };
    this.#waiting.add(pending);
    // The reply is held up from now on, and not only once its WAIT has run out.
    if (!this.#replica.isWell && this.#replica.isBehind) noteTrouble();
    const since = world.clock.now;
    this.#replica.wait(Number(commands[at][2]), (result) => {
      if (pending.isReset) return;
      this.#waiting.delete(pending);
      history.record(exchange.claim?.name ?? client.process.name, `replica: WAIT gave ${result}`);
      if (result && world.clock.now > since + 500) history.count("replica: confirmed after over 500 ms");
      if (!result || !this.#replica.isWell) noteTrouble();
      if (!result) {
        client.firstShortWaitAt ??= world.clock.now;
        if (!client.isProtected) this.#overlookedAt = world.clock.now;
      }
      const text = JSON.stringify(isPipeline ? JSON.parse(answer.text).with(at, { result }) : { result });
      deliver({ ...answer, text, step: result ? answer.step : unconfirmed });
    });
  }

  #failOver() {
    const run = this.#run;
    const { world, history, ledger } = run;
    ledger.loss = { at: world.clock.now, kind: "failover" };
    for (const { noteTrouble } of this.#waiting) noteTrouble();
    if (!this.#isPromised() || world.random.chance(0.1)) {
      history.record("store", "fault: replica back");
      return this.#replica.recover();
    }
    // A primary that is only cut off lets its WAITs run out.
    const crashes = world.random.chance(0.5);
    for (const pending of this.#waiting) {
      pending.isReset = crashes || !pending.client.isProtected;
      if (pending.isReset) pending.reset();
    }
    this.#waiting.clear();
    if (!crashes) this.#replacedAt = world.clock.now;
    history.record("store", `fault: failover after a ${crashes ? "crash" : "cut"}`);
    history.count(`replica: promoted with replicas ${run.scenario.replicas ?? "left out"}`);
    restoreStore(run, this.#replica.state);
    this.#replica.cutOff();
    ledger.queueNews = [];
    world.store.flushScripts();
    for (const stream of [...world.network.streams]) stream.cut();
    run.told.judge();
    this.#attachReplica();
  }

  /** Nothing is promised to a process that has said that it goes on without a replica. */
  #isPromised() {
    if (this.#run.scenario.onlyReplicaFails) return true;
    const { asOf } = this.#replica;
    const clients = [...this.#run.clients.values()];
    const wentWithout = ({ goesWithoutReplica, wentWithoutAt }) =>
      goesWithoutReplica || wentWithoutAt >= asOf;
    return this.#overlookedAt < asOf && !clients.some(wentWithout);
  }

  #attachReplica() {
    const { world, scenario } = this.#run;
    const lag = () => scenario.replicaLag * world.random.between(0.2, 1);
    this.#replica = new Replica(world.clock, () => captureStore(this.#run), lag);
  }
}
