// A primary that fails, and a replica that takes over with what it has.
import { Replica } from "../world/replica.js";
import { captureStore, restoreStore } from "./store.js";

/** With the longest WAIT, still less than the time for which the library holds calls back. */
const LONGEST_CUT = 1500;

export class Failovers {
  #run;
  #replica;
  /** The requests whose WAIT the primary has not answered yet. */
  #waiting = new Set();
  /** When a process that was still finding out about replicas last found none. */
  #overlookedAt = -Infinity;

  constructor(run) {
    this.#run = run;
    this.#attachReplica();
  }

  afterCommand() {
    const { world, healed, clients } = this.#run;
    this.#replica.noteWrite();
    if (healed || this.#replica.isCutOff || !world.random.chance(0.04)) return;
    // Otherwise most processes would begin without the replica, and few failovers would be left to judge.
    if ([...clients.values()].some((client) => client.isFindingOut) && world.random.chance(0.9)) return;
    this.#replica.cutOff();
    this.#run.history.record("store", "fault: replica cut off");
    for (const { noteTrouble } of this.#waiting) noteTrouble();
    // Calls may be slow from now on, and fail.
    this.#run.ledger.loss = { at: Infinity, kind: "failover" };
    world.clock.after(world.random.anyScale(1, LONGEST_CUT), () => this.#failOver());
  }

  /** Holds an answer back until its WAIT is over, and puts the count in. A primary that crashes calls `reset`. */
  confirm(exchange, answer, deliver, reset) {
    const { world, history, clients } = this.#run;
    const client = clients.get(exchange.process);
    const request = exchange.subscribes ? [] : JSON.parse(exchange.body);
    const isPipeline = Array.isArray(request[0]);
    const [name, , ms] = isPipeline ? request.at(-1) : request;
    // Without a confirmation, only a place in the queue is news that the caller must heed.
    const unconfirmed = answer.step?.status === "queued" ? answer.step : undefined;
    if (name !== "WAIT") return deliver({ ...answer, step: unconfirmed });

    const noteTrouble = () => {
      client.troubledUntil = Math.max(client.troubledUntil, world.clock.now);
      client.hiccupAt = world.clock.now;
      exchange.claim?.noteFault("unconfirmed");
    };
    const pending = { client, reset, noteTrouble };
    this.#waiting.add(pending);
    // The reply is held up from now on, and not only once its WAIT has run out.
    if (this.#replica.isCutOff && this.#replica.isBehind) noteTrouble();
    this.#replica.wait(Number(ms), (result) => {
      if (pending.isReset) return;
      this.#waiting.delete(pending);
      history.record(exchange.claim?.name ?? client.process.name, `replica: WAIT gave ${result}`);
      if (!result) {
        noteTrouble();
        client.firstShortWaitAt ??= world.clock.now;
        if (!client.isProtected) this.#overlookedAt = world.clock.now;
      }
      const text = JSON.stringify(isPipeline ? [JSON.parse(answer.text)[0], { result }] : { result });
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
      return this.#replica.reconnect();
    }
    // A primary that is only cut off lets its WAITs run out.
    const crashes = world.random.chance(0.5);
    for (const pending of this.#waiting) {
      pending.isReset = crashes || !pending.client.isProtected;
      if (pending.isReset) pending.reset();
    }
    this.#waiting.clear();
    history.record("store", `fault: failover after a ${crashes ? "crash" : "cut"}`);
    history.count(`replica: promoted with replicas ${run.scenario.replicas ?? "left out"}`);
    restoreStore(run, this.#replica.state);
    ledger.answersToAsks = [];
    world.store.flushScripts();
    for (const stream of [...world.network.streams]) stream.cut();
    run.told.judge();
    this.#attachReplica();
  }

  /** Nothing is promised to a process that has said that it goes on without a replica. */
  #isPromised() {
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
