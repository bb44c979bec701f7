// Each breaks one thing that keeps fencing tokens rising.
import { inFile } from "./in-file.js";

export const TOKEN_MUTANTS = [
  ...inFile("lua/lock/include/tokens.lua", [
    {
      name: "tokens ignore the counter",
      find: "tonumber(call.get(counter) or 0) + 1,",
      put: "0,",
      tryFirst: "locking",
    },
    {
      name: "tokens ignore the clock",
      find: "call.microseconds(), least",
      put: "least",
      tryFirst: "locking",
    },
  ]),
  ...inFile("lua/reservation/begin-step.lua", [
    {
      name: "a step draws no token of its own",
      find: "Fences.drawOutOfOrder(paths, terms.counter, terms.counterLasts, ticket.commits + 1)",
      put: "ticket.commits + 1",
      tryFirst: "step-tokens",
    },
  ]),
  ...inFile("lua/lock/include/ask.lua", [
    {
      name: "a waiter keeps a token below those of the steps before it",
      find: "if isOvertaken then",
      put: "if false then",
      tryFirst: "step-tokens",
    },
  ]),
  ...inFile("lua/lock/include/fences.lua", [
    {
      name: "a waiter overlooks the steps below its path",
      find: "path.locked and tonumber(fence.below) or 0",
      put: "0",
      tryFirst: "step-tokens",
    },
  ]),
  ...inFile("src/core/lock/lease/holder.ts", [
    {
      name: "the work gets its ticket's token",
      find: "Math.max(grant.token, grant.commits)",
      put: "grant.token",
      tryFirst: "step-tokens",
    },
    {
      name: "a transfer drops the fencing token",
      find: "fence: this.token",
      put: "fence: token",
      tryFirst: "step-tokens",
    },
  ]),
];
