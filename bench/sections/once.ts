import { setTimeout as sleep } from "node:timers/promises";
import { connectLocks } from "../clients.js";
import type { Rig } from "../rig.js";
import type { Figures, Section } from "../section.js";

const CALLERS = 100;
const WORK = 2000;

async function share(
  rig: Rig,
  { oneClient, push }: { oneClient: boolean; push: boolean },
): Promise<Figures[string]> {
  const endpoint = await rig.endpoint(20);
  let requests = 0;
  const connect = () => connectLocks(endpoint, { push, count: () => requests++ });
  const shared = connect();
  await Promise.all(Array.from({ length: CALLERS }, (_, index) => connect().once(index, () => null)));
  await rig.reset();
  requests = 0;

  const endsOfWork: number[] = [];
  async function work(): Promise<string> {
    await sleep(WORK);
    endsOfWork.push(performance.now());
    return "value";
  }
  await Promise.all(
    Array.from({ length: CALLERS }, () => (oneClient ? shared : connect()).once("value", work)),
  );
  const [endOfWork, ...more] = endsOfWork;
  if (!endOfWork || more.length) throw new Error(`The work ran ${endsOfWork.length} times`);
  const lastAnswer = performance.now() - endOfWork;
  // The streams that were closed last are still on their way.
  await sleep(100);
  return {
    "Last answer, ms after the work": lastAnswer,
    Requests: requests / CALLERS,
    Billed: (await rig.billed()) / CALLERS,
  };
}

export const once: Section = {
  name: "once",
  subject: "100 callers, 2 s of work",
  columns: { "Last answer, ms after the work": 0, Requests: 1, Billed: 0 },
  async measure(rig) {
    return {
      "A client each": await share(rig, { oneClient: false, push: true }),
      "A client each, no push": await share(rig, { oneClient: false, push: false }),
      "One client": await share(rig, { oneClient: true, push: true }),
      "One client, no push": await share(rig, { oneClient: true, push: false }),
    };
  },
};
