// Each breaks one safety check of `once`.
import { inFile } from "./in-file.js";

export const ONCE_MUTANTS = [
  ...inFile("lua/forget.lua", [
    {
      name: "a late forget drops the next result",
      find: "if not Note.read() then",
      put: "if true then",
      tryFirst: "once",
    },
  ]),
  ...inFile("src/core/once/index.ts", [
    {
      name: "work that stopped on its signal is stored as a result",
      find: "tenure.signal.throwIfAborted();",
      put: "",
      tryFirst: "once",
    },
  ]),
];
