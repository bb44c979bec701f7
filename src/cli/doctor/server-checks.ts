// What each primary does when it fails or fills up. A single server is one primary.
import { EVICTS } from "../../core/store/refusals.js";
import { SLOW_WAIT } from "../../core/store/replicas.js";
import type { ScriptCall, WaitAnswer } from "../../core/store/transport.js";
import { readSurvey } from "../../tcp/survey.js";
import { targetOf } from "../target.js";
import { type Check, ensure, Fault, LIFETIME, type Place, type Scratch } from "./check.js";
import { probeCall } from "./probe.js";

/** It must end before the command gives its request up. */
const LONG_WAIT = 2000;

const REFUSES_CALLS = {
  weight: "basic",
  consequence:
    "Calls fail with LockUnavailableError while a replica is there that does not confirm in time. Mend that, or pass replicas: 0 and accept that a failover can lose locks and commits.",
} as const;

const GRANTS_NOTHING = {
  weight: "basic",
  consequence:
    "No lock is granted until memory is freed. Set maxmemory-policy to noeviction, or pass allowEviction: true and accept that a held lock may be dropped.",
} as const;

const MAY_GRANT_NOTHING = {
  weight: "advice",
  consequence:
    "Once its memory is nine tenths full no lock is granted, since it may drop one that is held. Set maxmemory-policy to noeviction.",
} as const;

/** Runs a check in each place. The worst fault decides, and on a cluster each finding names its primary. */
function onEach(look: (scratch: Scratch, place: Place) => Promise<string>): Check["run"] {
  return async (scratch) => {
    const { places, database } = scratch;
    const asFault = (error: unknown): Fault | Promise<never> =>
      error instanceof Fault ? error : Promise.reject(error);
    const findings: (string | Fault)[] = [];
    for (const place of places) findings.push(await look(scratch, place).catch(asFault));

    const texts = findings.map((finding) => (finding instanceof Fault ? finding.message : finding));
    const hostsWith = (text: string): string[] =>
      places.filter((_, at) => texts[at] === text).map(({ host }) => host);
    const named = [...new Set(texts)].map((text) => `${hostsWith(text).join(", ")}: ${text}`);
    const detail = (database.transport.isCluster ? named : texts).join(" ");
    const faults = findings.filter((finding) => finding instanceof Fault);
    const worst = faults.find(({ instead }) => instead?.weight === "basic") ?? faults[0];
    if (worst) throw new Fault(detail, worst.instead);
    return detail;
  };
}

/** A script that writes, sent as the library sends a request for a lock. */
const writeTo = ({ database }: Scratch, place: Place, how: Partial<ScriptCall>): Promise<unknown> =>
  database.transport.run({ ...probeCall(place, "clock", LIFETIME), ...how });

/** `isListed` is what the library believes, which is less than some servers say. */
async function waitAfterWrite(scratch: Scratch, place: Place, ms: number) {
  const seen: { answer: WaitAnswer; isListed: boolean } = { answer: 0, isListed: false };
  await writeTo(scratch, place, {
    planWait({ listing }) {
      seen.isListed = Boolean(listing?.replicas);
      return { replicas: 1, ms, onAnswer: (answer) => Object.assign(seen, { answer }) };
    },
  });
  return seen;
}

async function lookAtReplicas(scratch: Scratch, place: Place): Promise<string> {
  const { answer, isListed } = await waitAfterWrite(scratch, place, SLOW_WAIT.ms);
  const instead = isListed ? REFUSES_CALLS : undefined;
  if (typeof answer === "object") throw new Fault(`WAIT is refused: ${answer.refusal}.`, instead);
  if (answer > 0) return "A replica confirms writes, so a failover to it loses none.";

  const { listing, isProxy } = readSurvey(await place.info().catch(() => ""));
  if (!isListed && listing?.replicas === 0) return "There is no replica to wait for, or to fail over to.";
  // The library waits for a replica that it can hear, even where none is listed.
  if (!isListed && Number((await waitAfterWrite(scratch, place, LONG_WAIT)).answer) > 0) {
    throw new Fault(`A replica confirms writes, but takes over ${SLOW_WAIT.ms} ms.`, REFUSES_CALLS);
  }
  ensure(listing || isProxy, "No replica confirms writes, and the database does not say whether it has one.");
  throw new Fault(`A replica is listed, but did not confirm a write within ${SLOW_WAIT.ms} ms.`, instead);
}

async function lookAtEviction(scratch: Scratch, place: Place): Promise<string> {
  const info = await place.info();
  const [, policy] = /^maxmemory_policy:(\S+)/m.exec(info) ?? [];
  ensure(policy, "The database does not report its eviction policy.");
  if (policy === "noeviction") return "The database reports that it evicts no keys.";

  const { fillUntilEviction } = readSurvey(info);
  ensure(fillUntilEviction !== undefined, `The eviction policy is ${policy}.`);
  const seen = `The eviction policy is ${policy}, and memory is ${Math.floor(100 * fillUntilEviction)}% full.`;
  await writeTo(scratch, place, { avoidsEviction: true }).catch((error: Error) => {
    throw error.message === EVICTS ? new Fault(seen, GRANTS_NOTHING) : error;
  });
  throw new Fault(seen, scratch.database.isTcp ? MAY_GRANT_NOTHING : undefined);
}

export const SERVER_CHECKS: Check[] = [
  {
    name: "replicas",
    weight: "advice",
    consequence:
      "Locks work, but a failover can lose a lock, a commit or a result that callers were told of.",
    run: onEach(lookAtReplicas),
  },
  {
    name: "eviction",
    weight: "advice",
    consequence:
      "If eviction is on, a full database may drop a held lock. Turn it off: in the Upstash console, or with maxmemory-policy noeviction.",
    run: onEach(lookAtEviction),
  },
];

/** For locks that are spread over a cluster. All other checks of locks stay in one slot. */
export function primariesCheck(spreadPrefix: string): Check {
  return {
    name: "primaries",
    weight: "required",
    consequence: "Locks whose keys lie on that primary do not work.",
    run: onEach(async ({ database }, { prefix, tag }) => {
      const { locks } = targetOf(database, spreadPrefix);
      const [key, value] = [`{${tag}}`, `${prefix}:spread`];
      await locks.run(key, (lease) => lease.commit([["SET", value, key, "PX", LIFETIME]]));
      const read = await locks.run(key, { read: [value] }, (lease) => lease.value(value));
      ensure(read === key, "The next holder did not read what was committed.");
      return "A lock is taken, and commits beside itself.";
    }),
  };
}
