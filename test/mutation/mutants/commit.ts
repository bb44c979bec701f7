// Promises 3 and 4 of docs/guarantees.md, and what a lease's commit expects of the values that it overwrites.
export const COMMIT_MUTANTS = [
  {
    name: "a stale holder commits",
    file: "lua/lock/commit.lua",
    find: "if not ticket then\n  return Reply.LOST",
    put: 'if not ticket then\n  ticket = { commits = 0 }\n  call.args.release = "true"',
    caughtBy: ["core/commit/commit", "a stale holder's commit is refused"],
  },
  {
    name: "a resent commit does not get its first answer",
    file: "lua/lock/commit.lua",
    find: "tonumber(receiptNumber or 0) == number",
    put: "false",
    caughtBy: ["core/commit/commit", "stock goes from 10 to 9"],
  },
  {
    name: "a commit runs again once a later one has taken its receipt",
    file: "lua/lock/commit.lua",
    find: "if number <= ticket.commits then",
    put: "if false then",
    caughtBy: ["core/lock/late-requests", "a copy of a commit that arrives after the next one"],
  },
  {
    name: "a failed commit is not undone",
    file: "lua/commit/include/writes.lua",
    find: '      require("commit/backup").restore(keys, backups, existed)\n',
    put: "",
    caughtBy: ["core/commit/commit", "a failing command undoes those before it"],
  },
  {
    name: "checks always pass",
    file: "lua/commit/include/writes.lua",
    find: "local passes, why = Checks.run(scratch, unpack(check, 5))",
    put: "local passes, why = true, nil",
    caughtBy: ["core/commit/atomic", "money stays where it was"],
  },
  {
    name: "a refusal after the receipt has expired counts as not applied",
    file: "src/core/lock/lease/commits.ts",
    find: " && sent() < REMEMBERED_FOR",
    put: "",
    caughtBy: ["core/commit/commit", "a refusal that comes after the receipt has expired"],
  },
  {
    name: "a lease overwrites what has changed since it was read",
    file: "src/core/lock/lease/holder.ts",
    find: "this.#seen.expectedBy(prepared.plan)",
    put: "[]",
    caughtBy: ["core/commit/expectations", "is refused, and nothing is written"],
  },
  {
    name: "a key that has expired counts as changed",
    file: "src/core/commit/seen.ts",
    find: "mayVanish: true",
    put: "mayVanish: false",
    caughtBy: ["core/commit/expectations", "a key that has vanished may be set"],
  },
];
