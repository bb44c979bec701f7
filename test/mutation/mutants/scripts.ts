// Each breaks one safety check in the Lua of one operation.
import { inFile } from "./in-file.js";

export const SCRIPT_MUTANTS = [
  ...inFile("lua/lock/commit.lua", [
    {
      name: "a stale holder commits",
      find: "if not ticket then\n  return Reply.LOST",
      put: 'if not ticket then\n  ticket = { commits = 0 }\n  call.args.release = "true"',
    },
    {
      name: "a resent commit does not get its first answer",
      find: "tonumber(receiptNumber or 0) == number",
      put: "false",
    },
    {
      name: "a commit runs again once its receipt is gone",
      find: "number <= ticket.commits",
      put: "false",
      tryFirst: "scripts",
    },
    {
      name: "a failed commit ends a reservation",
      find: 'call.flag("release") and not failure',
      put: 'call.flag("release")',
      tryFirst: "reservation",
    },
  ]),
  ...inFile("lua/lock/adopt.lua", [
    {
      name: "a transfer can be adopted twice",
      find: "owner = call.args.giver,",
      put: 'owner = paths[1].record.text:match("\\n(%w+)\\t" .. call.args.token) or call.args.giver,',
      tryFirst: "transfer",
    },
    {
      name: "an adoption is let in after its cancel",
      find: "not Tombstone.read(caller) and ",
      put: "",
      tryFirst: "scripts",
    },
    {
      name: "the giver's late acquire is let in",
      find: "call.set(call.keys.giverTombstone,",
      put: 'call.set(call.keys.giverTombstone .. "-unread",',
      tryFirst: "endings",
    },
  ]),
  ...inFile("lua/lock/release.lua", [
    {
      name: "a resent release is reported as a loss",
      find: "Queue.release(Params.paths(),",
      put: 'if Tombstone.read(caller) and call.args.token ~= "0" then\n  return Reply.LOST\nend\nQueue.release(Params.paths(),',
      tryFirst: "outages",
    },
  ]),
  ...inFile("lua/inspect/revoke.lua", [
    {
      name: "a forced release is hidden from the holder",
      find: 'call.set(revoked, "1"',
      put: 'call.set(revoked .. "-unread", "1"',
      tryFirst: "operating",
    },
    {
      name: "an owner who missed its grant is not told of the forced release",
      find: 'Tombstone.write(caller, "revoked")',
      put: "Tombstone.write(caller)",
      tryFirst: "late-copies",
    },
    {
      name: "a resent forced release hits the next holder",
      find: "Record.findByToken(paths[1].record, caller.token)",
      put: "Record.next(paths[1].record)",
      tryFirst: "operating",
    },
  ]),
  ...inFile("lua/reservation/reserve.lua", [
    {
      name: "a late take brings a released reservation back",
      find: "if not Tombstone.read(caller) then\n  Tombstone.write(caller)",
      put: "if false then\n  Tombstone.write(caller)",
      tryFirst: "reservation",
    },
    {
      name: "a repeated take queues behind its own reservation",
      find: "local ticket = Reservation.find(paths, call.args.tag)",
      put: "local ticket",
      tryFirst: "reservation",
    },
  ]),
  ...inFile("lua/reservation/begin-step.lua", [
    {
      name: "two steps run at once",
      find: "elseif ticket.expiry > call.now() then",
      put: "elseif false then",
      tryFirst: "reservation",
    },
    {
      name: "a resent step stays the owner of an earlier reservation too",
      find: "  Queue.remove(paths, caller, {})\n",
      put: "",
      tryFirst: "step-resend",
    },
  ]),
  ...inFile("lua/reservation/end-reservation.lua", [
    {
      name: "a release ends a reservation under a running step",
      find: "if step then",
      put: "if false then",
      tryFirst: "reservation",
    },
    {
      name: "a late release ends the next reservation",
      find: "elseif tombstone then",
      put: "elseif false then",
      tryFirst: "reservation",
    },
  ]),
  ...inFile("lua/reservation/extend-reservation.lua", [
    {
      name: "an extension moves the end earlier",
      find: "math.max(ticket.restsUntil, ",
      put: "math.max(0, ",
      tryFirst: "reservation",
    },
  ]),
];
