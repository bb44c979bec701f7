import type { Run } from "../../core/lock/run.js";
import type { AnswerFormat } from "./once/format.js";
import type { Awaitable } from "./options.js";

/** The call holds the lock, so its handler runs. */
export interface Admitted<Answer> {
  run: Run;
  format: AnswerFormat<Answer>;
  /** Runs the handler, and resolves to the answer to send. `once` stores it here. */
  record(handle: () => Awaitable<Answer>): Promise<Answer>;
  /** Whether `record` has left the answer's body unread. `once` reads all but a large one itself. */
  leftBodyUnread(): boolean;
}

/** An earlier call has answered for this one. */
export interface Replayed<Answer> {
  run: undefined;
  answer: Answer;
}

export type Admission<Answer> = Admitted<Answer> | Replayed<Answer>;
