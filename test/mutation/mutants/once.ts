// Each breaks one safety check of `once`.
import { inFile } from "./in-file.js";

export const ONCE_MUTANTS = [
  ...inFile("lua/once/once.lua", [
    {
      name: "a repeated grant outlasts its request's record",
      find: "  Request.prolong(call.keys.begun, ticket, keep, recordLasts)\n",
      put: "",
      tryFirst: "once",
    },
    {
      name: "a caller who needs no grant stays in the queue",
      find: "Queue.remove(paths, caller, { withTombstone = true })",
      put: "Tombstone.write(caller)",
      tryFirst: "once",
    },
    {
      name: "a late copy of a call that got the result is let in",
      find: "{ withTombstone = true }",
      put: "{}",
      tryFirst: "once",
    },
    {
      name: "a late copy takes the lease from its own holder",
      find: "if own and own.held then",
      put: "if false then",
      tryFirst: "once",
    },
    {
      name: "another request gets the result",
      find: "if differences then",
      put: "if differences and not result then",
      tryFirst: "once",
    },
    {
      name: "a mismatch waits for a result",
      find: "if differences then",
      put: "if differences and result then",
      tryFirst: "once",
    },
    {
      name: "work that has committed runs again",
      find: 'begun.progress == "committed" and not runner',
      put: "false",
      tryFirst: "once",
    },
    {
      name: "a result that is still to come is missing",
      find: '"committed" and not runner',
      put: '"committed"',
      tryFirst: "once",
    },
    {
      name: "a resent grant counts as another attempt",
      find: 'if outcome == "grantedBefore" and begun and begun.owner == caller.owner then',
      put: "if false then",
      tryFirst: "once",
    },
    {
      name: "every attempt is the first",
      find: "begun and begun.attempt or 0",
      put: "0",
      tryFirst: "once",
    },
    {
      name: "a later try replaces the first one's fingerprint",
      find: "description or call.args.description",
      put: "call.args.description",
      tryFirst: "once",
    },
  ]),
  ...inFile("lua/lock/commit.lua", [
    {
      name: "a commit leaves its request as running",
      find: '"answered" or "committed"',
      put: '"answered" or "running"',
      tryFirst: "once",
    },
    {
      name: "a commit that failed counts as committed",
      find: " and (not failure or failure.applied > 0)",
      put: "",
      tryFirst: "once",
    },
    {
      name: "a result leaves its repeats in the queue",
      find: '  require("waiters").remove(paths, call.args.tag, repeats)\n',
      put: "",
      tryFirst: "once",
    },
  ]),
  ...inFile("lua/once/include/request.lua", [
    {
      name: "a prolonged record ends before its lease once the clock has stepped back",
      find: "call.digits(lifetimeUnder(lease, keep, least))",
      put: "call.digits(least)",
      tryFirst: "clock-back",
    },
    {
      name: "a commit's record ends before its lease once the clock has stepped back",
      find: "    write(key, request, lifetimeUnder(lease, keep, least))",
      put: "    write(key, request, least)",
      tryFirst: "clock-back",
    },
    {
      name: "forgotten work opens a later result to other keys",
      find: 'not found or found.progress ~= "answered"',
      put: "true",
      tryFirst: "once",
    },
    {
      name: "a late release ends another try",
      find: " or request.owner ~= owner",
      put: "",
      tryFirst: "once",
    },
    {
      name: "a declined try counts",
      find: 'hadNoEffect and request.progress == "running"',
      put: "false",
      tryFirst: "once",
    },
    {
      name: "a try that threw does not count",
      find: 'hadNoEffect and request.progress == "running"',
      put: 'request.progress == "running"',
      tryFirst: "once",
    },
    {
      name: "declining undoes the record of a commit",
      find: 'hadNoEffect and request.progress == "running"',
      put: "hadNoEffect",
      tryFirst: "once",
    },
  ]),
  ...inFile("lua/lock/renew.lua", [
    {
      name: "a request is forgotten under its work",
      find: "if call.keys.begun then",
      put: "if false then",
      tryFirst: "once",
    },
  ]),
  ...inFile("lua/once/forget.lua", [
    {
      name: "a late forget drops the next result",
      find: "if tombstone then",
      put: "if false then",
      tryFirst: "once",
    },
    {
      name: "forget leaves the record of a commit",
      find: ", call.keys.begun)",
      put: ")",
      tryFirst: "once",
    },
  ]),
  ...inFile("lua/reservation/extend-reservation.lua", [
    {
      name: "a step cannot extend its reservation past the end",
      find: " or Reservation.findStep(paths, call.args.tag)",
      put: "",
      tryFirst: "reservation",
    },
  ]),
  ...inFile("src/core/once/identity.ts", [
    {
      name: "names share a result",
      find: "    name,\n    caller:",
      put: "    caller:",
      tryFirst: "once",
    },
    {
      name: "callers share a result",
      find: "name === undefined && caller === false",
      put: "name === undefined",
      tryFirst: "once",
    },
    {
      name: "the keys are not compared",
      find: "keys: digest(namesOf(paths))",
      put: 'keys: ""',
      tryFirst: "once",
    },
    {
      name: "the origin is not compared",
      find: "name === undefined ? origin : undefined",
      put: "undefined",
      tryFirst: "once",
    },
    {
      name: "the route is not compared",
      find: "digestOf(route)",
      put: '""',
      tryFirst: "once",
    },
  ]),
  ...inFile("src/core/once/fingerprint.ts", [
    {
      name: "the order of fields counts",
      find: "  fields.sort(([one], [other]) => (one < other ? -1 : 1));\n",
      put: "",
      tryFirst: "once",
    },
    {
      name: "bytes are not compared",
      find: "binaries.map(digestBytes)",
      put: "[]",
      tryFirst: "once",
    },
    {
      name: "objects that show no fields are all alike",
      find: "!isPlain(value) && !Object.keys(value).length",
      put: "false",
      tryFirst: "once",
    },
  ]),
  ...inFile("src/core/once/index.ts", [
    {
      name: "a keep in seconds counts as milliseconds",
      find: "keep !== Infinity && ",
      put: "false && ",
      tryFirst: "once",
    },
    {
      name: "work that stopped on its signal is stored as a result",
      find: "holder.signal.throwIfAborted();",
      put: "",
      tryFirst: "once",
    },
    {
      name: "ids share a result",
      find: "options.id === undefined ? paths :",
      put: "true ? paths :",
      tryFirst: "once",
    },
    {
      name: "an array of keys names a request",
      find: "options.id !== undefined || !Array.isArray(key)",
      put: "true",
      tryFirst: "once",
    },
    {
      name: "a missing id or fingerprint counts as left out",
      find: "name in options && options[name] === undefined",
      put: "false",
      tryFirst: "once",
    },
  ]),
];
