import { createLocks } from "lockstile";
import { judgeEnding } from "./model/events.js";

/** A process with the real library in it, and what the checks need to know about the faults that it has met. */
export class Client {
  troubledUntil = -Infinity;
  pausedUntil = -Infinity;
  hiccupAt = -Infinity;
  stepsClock = false;
  /** How many other callers' inputs its batches are working on. */
  inputsInHand = 0;
  stepsRunning = 0;
  /** Its calls without a label whose first request has not left yet. */
  errands = [];
  /** Its "ended" events that no call has accounted for yet. */
  endings = [];
  /** It may still be giving a lock back until then. */
  retriesUntil = -Infinity;
  /** When it last tried to, for a call that had ended. */
  gaveBackAt = -Infinity;
  /** The serial number of its newest request to have reached the store. */
  lastArrived = 0;
  /** What it last reported of the replica, and when it last went on without one. */
  replicaStatus;
  wentWithoutAt = -Infinity;
  firstShortWaitAt;

  constructor(run, process) {
    const { random } = run.world;
    this.run = run;
    this.process = process;
    const redis = process.connect({
      ...(random.chance(0.2) && { retry: false }),
      ...(random.chance(0.2) && { responseEncoding: "base64" }),
      automaticDeserialization: random.chance(0.8),
    });
    this.timeout = random.pick([500, 2000, 2000]);
    const onEvent = (event) => {
      if (event.type === "ended") this.endings.push(event);
      if (event.type === "replicas") this.#noteReplica(event.status);
    };
    this.locks = createLocks({ redis, timeout: this.timeout, replicas: run.scenario.replicas, onEvent });
  }

  /** It knows that there is a replica to wait for. */
  get isProtected() {
    return this.run.scenario.replicas > 0 || /^(confirming|stalled)$/.test(this.replicaStatus);
  }

  get isFindingOut() {
    return this.run.scenario.replicas === undefined && !this.replicaStatus && !this.process.dead;
  }

  get goesWithoutReplica() {
    return Boolean(this.replicaStatus) && !this.isProtected;
  }

  #noteReplica(status) {
    if (this.goesWithoutReplica) this.wentWithoutAt = this.process.now;
    this.replicaStatus = status;
    this.run.told.judgeStatus(this, status);
  }

  pause(ms, how) {
    const { process } = this;
    // Retries can only wind down while their process runs.
    if (process.now <= this.retriesUntil) this.retriesUntil += ms;
    process.pause(ms, how);
    this.pausedUntil = this.troubledUntil = process.now;
  }

  kill() {
    this.process.kill();
    this.troubledUntil = Infinity;
  }

  /** Runs a check at the time that the process has got to, which is ahead of the world's when it is paused. */
  observe(check) {
    const { process } = this;
    if (process.dead) return;
    if (process.paused) this.run.world.clock.at(process.now, check);
    else check();
  }

  /** Counts a call into the library, makes it, and resolves to `{ value }` or `{ error }`. */
  async call(operation, who, detail, action) {
    this.observe(() => {
      this.run.operations++;
      this.run.history.record(who, `call: ${operation}`, detail);
    });
    let result;
    try {
      result = { value: await action() };
    } catch (error) {
      result = { error };
    }
    judgeEnding(this, operation, who, result);
    return result;
  }
}
