/** The kind is stored with the data, so that no adapter misreads what another has left under the same key. */
export interface Stored<Data = unknown> {
  kind: string;
  data: Data;
}

/** What becomes of an answer. */
export interface AnswerStore {
  /** Aborts when the lease is lost. */
  signal: AbortSignal;
  /** Resolves to the data as JSON gives it back, or as it is where it could not be stored. */
  store<Data>(kind: string, data: Data): Promise<Data>;
  /** For an answer that is too large. The lock stays for the rest of it, and repeats are told that the work has run. */
  passOver(): Promise<void>;
}

export interface Thrown<Answer> {
  status: number;
  /** What a repeat gets. Without it, the repeat gets a copy of the error. */
  toAnswer?: () => Answer;
}

/** How `once` turns one adapter's answers into JSON and back. */
export interface AnswerFormat<Answer> {
  /** A request and its repeat must have the same. */
  kind: string;
  /** Nothing for a result that is no HTTP answer. */
  statusOf(answer: Answer): number | undefined;
  /** The HTTP answer that a throw stands for, if any. */
  readThrown(error: unknown): Thrown<Answer> | undefined;
  /** Stores the answer, and resolves to what the first caller gets. */
  record(answer: Answer, answers: AnswerStore): Promise<Answer>;
  /** Gives nothing for a kind that it does not know. */
  replay(stored: Stored): { answer: Answer } | undefined;
}

export const REPLAY_HEADER = { "Idempotent-Replayed": "true" };

/** A cookie may be the first caller's session. */
export const withoutCookies = (headers: object | undefined): object | undefined =>
  headers && Object.fromEntries(Object.entries(headers).filter(([name]) => !/^set-cookie$/i.test(name)));
