// Promise 6 of docs/guarantees.md, and a result that a full store refuses.
export const ONCE_MUTANTS = [
  {
    name: "another request gets the result",
    file: "lua/once/once.lua",
    find: "if differences then",
    put: "if differences and not result then",
    caughtBy: ["core/once/once", "another fingerprint is a mismatch, and only its hash"],
  },
  {
    name: "callers share a result",
    file: "src/core/once/identity.ts",
    find: "name === undefined && caller === false",
    put: "name === undefined",
    caughtBy: ["core/once/once", "two users with one id each get their own charge"],
  },
  {
    name: "ids that differ past the 17th digit share an answer",
    file: "src/adapters/shared/once/exact-json.ts",
    find: "|| isExact(token)",
    put: "|| true",
    caughtBy: ["adapters/once-repeats", "that is sent again"],
  },
  {
    name: "work that has committed runs again",
    file: "lua/once/once.lua",
    find: 'begun.progress == "committed" and not runner',
    put: "false",
    caughtBy: ["core/once/once", "work that commits and then throws does not run again"],
  },
  {
    name: "a late copy takes the lease from its own holder",
    file: "lua/once/once.lua",
    find: "if own and own.held then",
    put: "if false then",
    caughtBy: ["core/once/once", "a late copy that meets another request"],
  },
  {
    name: "work that stopped on its signal is stored as a result",
    file: "src/core/lock/lease/holder.ts",
    find: "this.signal.throwIfAborted();",
    put: "",
    caughtBy: ["core/once/once", "work that stops on its signal is not stored"],
  },
  {
    name: "a result that was refused is given up",
    file: "src/core/lock/lease/holder.ts",
    find: 'if (first.status === "applied" || !insistOn) return first;',
    put: "if (insistOn || !insistOn) return first;",
    caughtBy: ["core/once/full", "where it takes none for ten seconds"],
  },
  {
    name: "work whose result was refused runs again",
    file: "src/core/once/run.ts",
    find: 'writes: [["DEL", key]],',
    put: "",
    caughtBy: ["core/once/full", "a repeat is told that the work has run"],
  },
];
