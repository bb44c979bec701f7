// Each breaks one safety check in the client, between a grant and its release.
import { inFile } from "./in-file.js";

export const LEASE_MUTANTS = [
  ...inFile("src/core/lock/lease/term.ts", [
    {
      name: "a lease is counted from the reply",
      find: "return { ...reply, term };",
      put: "return { ...reply, term: startTerm(settings) };",
      tryFirst: "lease",
    },
    {
      name: "a grant that came too late is used",
      find: 'reply.status === "held" && timeLeft(term) <= 0',
      put: "false",
      tryFirst: "lease",
    },
    {
      name: "the holder's count of a lease has no margin",
      find: "ttl - Math.min(MARGIN * ttl, LONGEST_MARGIN) - age()",
      put: "ttl - age()",
      tryFirst: "lease",
    },
    {
      name: "a deadline does not trim the lease",
      find: "ttl: Math.min(ttl, allowed)",
      put: "ttl",
    },
    {
      name: "a deadline trims the lease to six seconds after it",
      find: "PAST_DEADLINE = 1000",
      put: "PAST_DEADLINE = 6000",
      tryFirst: "lease",
    },
  ]),
  ...inFile("src/core/lock/lease/keeper.ts", [
    {
      name: "a refused renewal is no loss",
      find: "else if (!this.expectsRelease) this.lose(NOT_IN_STORE);",
      put: "",
      tryFirst: "lease",
    },
    {
      name: "an unanswered renewal is a loss",
      find: "this.#renewalError = error as LockUnavailableError;",
      put: "this.#renewalError = error as LockUnavailableError;\nthis.lose(NOT_IN_STORE);",
      tryFirst: "lease",
    },
    {
      name: "a refused renewal extends the holder's count",
      find: 'outcome === "done" && timeLeft(next)',
      put: "timeLeft(next)",
      tryFirst: "commit",
    },
    {
      name: "each renewal starts maxHold anew",
      find: "settings.maxHold - this.#sinceGrant()",
      put: "settings.maxHold",
    },
  ]),
  ...inFile("src/core/lock/lease/holder.ts", [
    {
      name: "a throw under a limit gives up the minimum hold",
      find: " && this.capacity <= 1",
      put: "",
      tryFirst: "rate-cap",
    },
    {
      name: "renewal goes on after a release",
      find: "    this.#keeper.stop();\n",
      put: "",
    },
    {
      name: "the signal waits for its timer after a pause",
      find: "get signal(): AbortSignal {\n    this.#keeper.noticeExpiry();",
      put: "get signal(): AbortSignal {",
    },
    {
      name: "a lease commits again after a failed commit",
      find: "this.#commitError ??= error as LockCommitError | LockLostError;",
      put: "",
    },
    {
      name: "commits do not wait their turn",
      find: "new Limiter(1)",
      put: "new Limiter(Infinity)",
    },
    {
      name: "run hides a loss",
      find: 'if (this.#phase !== "done" && this.#keeper.loss) throw this.#keeper.loss;',
      put: "",
    },
    {
      name: "run hides a loss after any commit",
      find: 'this.#phase !== "done" && this.#keeper.loss',
      put: "!this.#commits.applied && this.#keeper.loss",
      tryFirst: "lease",
    },
    {
      name: "run fails after a commit that released",
      find: 'this.#phase !== "done" && this.#keeper.loss',
      put: "this.#keeper.loss",
      tryFirst: "endings",
    },
    {
      name: "a throw after a commit that released gives up the minimum hold",
      find: 'this.#phase === "done" || ',
      put: "",
      tryFirst: "endings",
    },
    {
      name: "work that throws is not told",
      find: "if (!returned) this.dismissWork();",
      put: "",
      tryFirst: "endings",
    },
    {
      name: "the giver releases what it has transferred",
      find: 'this.#enter("transferred");',
      put: "this.#keeper.stop();",
      tryFirst: "transfer",
    },
    {
      name: "a step that throws ends its reservation",
      find: "dropMinHold: this.#failureDropsMinHold",
      put: "dropMinHold: true",
      tryFirst: "reservation",
    },
    {
      name: "work that failed after it was abandoned keeps its minimum hold",
      find: "if (!failed || !this.#hasDroppableMinHold",
      put: "if (true || !this.#hasDroppableMinHold",
      tryFirst: "kinds",
    },
  ]),
  ...inFile("src/core/lock/lease/commits.ts", [
    {
      name: "a resent commit takes a new number",
      find: "{ ...options, number }",
      put: "{ ...options, number: ++this.#lastNumber }",
    },
    {
      name: "a refusal after the receipt has expired counts as not applied",
      find: " && sent() < REMEMBERED_FOR",
      put: "",
      tryFirst: "commit",
    },
  ]),
  ...inFile("src/core/lock/lease/release.ts", [
    {
      name: "a release that failed is not retried",
      find: "this.#retry = retry;",
      put: "",
      tryFirst: "endings",
    },
  ]),
  ...inFile("src/core/lock/lease/watched.ts", [
    {
      name: "a failed commit that nobody awaited is dropped",
      find: "if (this.unheeded) throw this.unheeded.error;",
      put: "",
      tryFirst: "endings",
    },
  ]),
  ...inFile("src/core/lock/run.ts", [
    {
      name: "work starts on a lease that ran out during a pause",
      find: "run.lease.signal.throwIfAborted();",
      put: "",
      tryFirst: "lease",
    },
    {
      name: "work that throws keeps its lock",
      find: "await (isRedirect(error) ? run.finish() : run.fail({ error }));",
      put: "",
    },
    {
      name: "a redirect counts as a failure",
      find: "isRedirect(error) ? run.finish() : ",
      put: "",
      tryFirst: "kinds",
    },
  ]),
  ...inFile("src/adapters/shared/nesting.ts", [
    {
      name: "the work of an inner lock does not hear that the outer is lost",
      find: '  outer.signal.addEventListener("abort", follow);\n',
      put: "",
      tryFirst: "adapters/web-nesting",
    },
    {
      name: "an inner lock commits after a freeze that outlasted the outer",
      find: "follow().commit(",
      put: "run.lease.commit(",
      tryFirst: "adapters/web-nesting",
    },
    {
      name: "a lock ends with one that came before it",
      find: "        else innermost.delete(request);\n",
      put: "",
      tryFirst: "adapters/web-nesting",
    },
  ]),
  ...inFile("src/core/base/time.ts", [
    {
      name: "time is told by the steady clock alone",
      find: "Math.max(Date.now() - wall, performance.now() - steady)",
      put: "performance.now() - steady",
      tryFirst: "lease",
    },
    {
      name: "time is told by the wall clock alone",
      find: "Math.max(Date.now() - wall, performance.now() - steady)",
      put: "Date.now() - wall",
      tryFirst: "lease",
    },
  ]),
];
