import { sleep, within } from "../time.js";

const FIRST_PAUSE = 250;
const LONGEST_PAUSE = 1000;
/** Outlasts the Upstash client's own resends, whose timers would keep the process alive if our tries overlapped. */
const LONGEST_TRY = 5000;

/** Goes on with requests that were to give something back and failed, without keeping the process alive. */
export class CleanUp {
  async add(send: () => Promise<unknown>, isWanted: () => boolean): Promise<void> {
    for (let pause = FIRST_PAUSE; ; pause = Math.min(2 * pause, LONGEST_PAUSE)) {
      await sleep(pause, { inBackground: true });
      if (!isWanted()) return;
      const answered = send().then(
        () => true,
        () => false,
      );
      if (await within(LONGEST_TRY, answered, { inBackground: true })) return;
    }
  }
}
