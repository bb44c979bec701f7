// Each breaks one of the checks that make a commit all or nothing.
import { inFile } from "./in-file.js";

export const COMMIT_MUTANTS = [
  ...inFile("lua/commit/include/writes.lua", [
    {
      name: "a failed commit is not undone",
      find: '      require("backup").restore(keys, backups, existed)\n',
      put: "",
      tryFirst: "atomic",
    },
    {
      name: "checks always pass",
      find: "local passes, why = Checks.run(scratch, unpack(check, 5))",
      put: "local passes, why = true, nil",
      tryFirst: "atomic",
    },
    {
      name: "a check that proves nothing fails the commit",
      find: 'why and check[2] == "true"',
      put: "why",
      tryFirst: "atomic",
    },
    {
      name: "only the first check in doubt is covered",
      find: "(not doubt or covers > doubt.covers)",
      put: "not doubt",
      tryFirst: "atomic",
    },
  ]),
  ...inFile("lua/commit/include/backup.lua", [
    {
      name: "a key that a failed commit made stays",
      find: '      redis.call("DEL", keys[index])\n',
      put: "",
      tryFirst: "commit",
    },
    {
      name: "a key of any size is copied",
      find: "if total > MOST_ITEMS then",
      put: "if false then",
      tryFirst: "commit-limits",
    },
  ]),
  ...inFile("lua/commit/include/checks.lua", [
    {
      name: "an integer may overflow",
      find: "return not found or #found <= LONGEST_INTEGER",
      put: "return true",
      tryFirst: "atomic",
    },
    {
      name: "a key that is renamed need not exist",
      find: "return found == 1,",
      put: "return true,",
      tryFirst: "atomic",
    },
  ]),
  ...inFile("src/core/commit/checks.ts", [
    {
      name: "a command that nothing proves runs without a copy",
      find: "? found.flat() : undefined",
      put: "? found.flat() : []",
      tryFirst: "atomic",
    },
    {
      name: "a destination that was never looked at counts as checked",
      find: "known.isTypeSure ||= !need.mayIgnoreType;",
      put: "known.isTypeSure = true;",
      tryFirst: "atomic",
    },
    {
      name: "a key that may have been emptied can still be renamed",
      find: "if (known.isNew || known.hasShrunk) return undefined;",
      put: "if (known.isNew) return undefined;",
      tryFirst: "atomic",
    },
    {
      name: "a key of unknown content is known after one write",
      find: 'mayDiffer(known, type) ? "any" : type;',
      put: "type;",
      tryFirst: "atomic",
    },
  ]),
  ...inFile("src/core/commit/plan.ts", [
    {
      name: "an unproven command overtakes an earlier write of its key",
      find: "shared ?? (keys.length ? sortAt : undefined)",
      put: "keys.length ? sortAt : undefined",
      tryFirst: "atomic",
    },
  ]),
  ...inFile("src/core/lock/lease/commits.ts", [
    {
      name: "the last command is blamed for a large copy",
      find: "plan.copiedFor[Number(keyNumber) - 1] ?? ",
      put: "",
      tryFirst: "commit-limits",
    },
  ]),
];
