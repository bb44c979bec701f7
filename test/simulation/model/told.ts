// The promise of a store with a replica: no failover takes back what a caller was told.
import { conflict } from "./rules.js";

/** Calls are held back for so long before the library goes on without a replica, less a clock's drift. */
const HOLD_BACK = 2950;

/** What callers were told. It knows nothing of WAIT, or of which replies need one. */
export class Told {
  #run;
  #facts = [];
  /** The claims whose work was told to go on, in the order in which each first was. */
  #holders = [];

  constructor(run) {
    this.#run = run;
  }

  /** `isTrue` reads the ledger, and must hold from now on. */
  note(claim, rule, what, isTrue) {
    if (!this.#run.failovers) return;
    this.#run.history.count(`told: ${rule}`);
    this.#facts.push({ claim, rule, what, isTrue });
    this.judge();
  }

  judge() {
    for (const { claim, rule, what, isTrue } of this.#facts)
      claim.check(isTrue(this.#run.ledger), rule, `was told that ${what}, which is not so`);
  }

  /** The work found that its signal had not aborted. Only a forced release may go unnoticed. */
  noteHolding(claim) {
    const { failovers, ledger, history } = this.#run;
    if (!failovers || ledger.revokedTokens.has(claim.token)) return;
    const holders = this.#holders;
    if (!holders.includes(claim)) {
      const higher = !claim.giver && holders.find((old) => conflict(old, claim) && old.fence >= claim.fence);
      claim.check(!higher, "rising tokens", `was told a token that is not above that of ${higher?.name}`);
      history.count("told: lease");
      holders.push(claim);
    }
    const next = holders.slice(holders.indexOf(claim) + 1).find((other) => conflict(other, claim));
    claim.check(!next, "one holder", `was told to go on after ${next?.name} was told that it holds the lock`);
  }

  /** The library may say that it goes on without a replica only where one has failed it. */
  judgeStatus({ process, firstShortWaitAt }, status) {
    const { failovers, history, scenario } = this.#run;
    if (!failovers) return;
    history.record(process.name, `replica: reported as ${status}`);
    const patience = { none: 0, gone: HOLD_BACK }[status];
    // A replica that is up to 2 s behind is no reason, in a warm process or a cold one.
    const hasFailed = !scenario.onlyReplicaFails && process.now >= firstShortWaitAt + patience;
    const hasReason = patience === undefined || hasFailed;
    history.check(hasReason, "replica kept", process.name, `reported "${status}" too soon`);
  }
}
