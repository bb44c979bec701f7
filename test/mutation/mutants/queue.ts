// Each breaks one safety check in the Lua that keeps the queue.
import { inFile } from "./in-file.js";

export const QUEUE_MUTANTS = [
  ...inFile("lua/lock/include/record.lua", [
    {
      name: "any owner passes with the right token",
      find: 'textOf(record):find("\\n" .. owner .. "\\t", 1, true)',
      put: 'textOf(record):find("\\n" .. (call.args.token == "0" and owner or "%w+") .. "\\t")',
      tryFirst: "scripts",
    },
    {
      name: "a record never expires",
      find: ', "PXAT", text:sub(-EXPIRY_DIGITS))',
      put: ")",
    },
    {
      name: "a record does not read back as it was written",
      find: "  if patch then",
      put: "  if false then",
      tryFirst: "link",
    },
    {
      name: "a record may not last as long as the tombstone that it becomes",
      find: "call.now() + Tombstone.LASTS)",
      put: "0)",
      tryFirst: "endings",
    },
  ]),
  ...inFile("lua/lock/include/queue.lua", [
    {
      name: "any token passes with the right owner",
      find: "(who.token == 0 or ticket.token == who.token)",
      put: "true",
      tryFirst: "scripts",
    },
    {
      name: "an expired lease counts as live",
      find: "not ticket or ticket.expiry <= call.now()",
      put: "not ticket",
    },
    {
      name: "a lease counts as live with only its first key",
      find: "  local ticket\n  for _, path in ipairs(paths.locked) do",
      put: "  local ticket\n  for _, path in ipairs({ paths[1] }) do",
      tryFirst: "operating",
    },
    {
      name: "a waiter renews and commits",
      find: "ticket and ticket.held and ticket or nil",
      put: "ticket",
      tryFirst: "scripts",
    },
    {
      name: "a release ignores the minimum hold",
      find: "if how.dropMinHold or not ticket",
      put: "if true or not ticket",
    },
    {
      name: "a released lease lives on through its minimum hold",
      find: "  ticket.expiry = 0\n",
      put: "\n",
    },
    {
      name: "a late renewal shortens the lease",
      find: "math.max(ticket.expiry, call.now() + ttl)",
      put: "call.now() + ttl",
      tryFirst: "scripts",
    },
    {
      name: "a release writes no tombstone",
      find: "local needsTombstone = how.withTombstone",
      put: "local needsTombstone = false",
      tryFirst: "endings",
    },
    {
      name: "a release into a minimum hold writes no tombstone",
      find: "  if how.withTombstone then\n",
      put: "  if false then\n",
      tryFirst: "endings",
    },
  ]),
  ...inFile("lua/lock/include/tree.lua", [
    {
      name: "a waiter who has lost its place leaves a marker for the lease that it did not get",
      find: "if wasMissing and mustBeThere then",
      put: "if wasMissing and mustBeThere then\n    extendMarker(paths.ancestors[1], ends)",
      tryFirst: "stalls",
    },
    {
      name: "a descendant set never expires",
      find: 'redis.call("PEXPIREAT", path.below, call.get(path.marker))',
      put: "",
    },
    {
      name: "a marker is never extended",
      find: "tonumber(call.get(path.marker) or 0) < ends",
      put: "not call.get(path.marker)",
    },
    {
      name: "a descendant that holds can be passed like a waiter",
      find: "held = score % 1 == 0",
      put: "held = false",
    },
  ]),
  ...inFile("lua/lock/include/admission.lua", [
    {
      name: "a newcomer passes the waiters",
      find: "if Ticket.ends(other) > call.now() then",
      put: "if other.held and Ticket.ends(other) > call.now() then",
    },
    {
      name: "a dead ticket stays in the way",
      find: "if Ticket.ends(other) > call.now() then",
      put: "if true then",
    },
    {
      name: "a limit admits one too many",
      find: "tally.count >= tally.room",
      put: "tally.count >= tally.room + (tally.room > 1 and 1 or 0)",
    },
    {
      name: "a larger limit overrides a smaller one",
      find: "math.min(tally.room, other.capacity)",
      put: "tally.room",
      tryFirst: "kinds",
    },
    {
      name: "readers and writers mix",
      find: "~= tally.shared then\n    tally.full = true",
      put: "~= tally.shared then\n    tally.full = tally.full",
    },
    {
      name: "a reader overlooks a writer that waits behind readers",
      find: "Record.seek(record, { held = false, skipShared = true }, previous)",
      put: "nil",
      tryFirst: "kinds",
    },
    {
      name: "a path overlooks its ancestors",
      find: "  for _, path in ipairs(paths) do\n    local dead = scanRecord",
      put: "  for _, path in ipairs(paths.locked) do\n    local dead = scanRecord",
    },
    {
      name: "a path overlooks its descendants",
      find: "if below.token < asker.token then",
      put: "if false then",
    },
    {
      name: "a path waits for later descendants, which wait for it",
      find: "if below.token < asker.token then",
      put: "if below.owner ~= asker.owner then",
    },
    {
      name: "a holder can be passed like a waiter",
      find: "if not other.held then",
      put: "if true then",
    },
  ]),
  ...inFile("lua/lock/include/stall.lua", [
    {
      name: "a stall never ends",
      find: "LONGEST_STALL = 3000",
      put: "LONGEST_STALL = 300000",
      tryFirst: "crowds",
    },
    {
      name: "waiters are passed after a second",
      find: "LONGEST_STALL = 3000",
      put: "LONGEST_STALL = 1000",
    },
    {
      name: "a waiter that a holder blocks elsewhere is passed",
      find: "return clear(paths)",
      put: "return",
      tryFirst: "crowds",
    },
    {
      name: "a chain of carts is taken for a stall",
      find: "times.since and times.moved < newest or ",
      put: "",
      tryFirst: "crowds",
    },
    {
      name: "a queue that has gone prolongs a stall",
      find: "times.moved >= math.floor(waiter.token / 1000)",
      put: "true",
      tryFirst: "stalls",
    },
    {
      name: "one holder prolongs a stall once for each key",
      find: "write(path, { moved = call.now(), granted = read(path).granted })",
      put: "if read(path).since then write(path, { moved = call.now(), granted = read(path).granted }) end",
      tryFirst: "stalls",
    },
    {
      name: "waiters that were passed stay in the queue",
      find: "    Record.remove(path.record, lines)\n",
      put: "",
      tryFirst: "scripts",
    },
    {
      name: "a reader that walks in ends its sibling's stall",
      find: "isNewcomer and paths.locked or paths",
      put: "paths",
      tryFirst: "stalls",
    },
    {
      name: "an ancestor's grant leaves the stalls below it running",
      find: "granted > 0 and paths or {}",
      put: "{}",
      tryFirst: "stalls",
    },
  ]),
  ...inFile("lua/lock/include/tombstone.lua", [
    {
      name: "a tombstone is ignored",
      find: "call.get(caller.tombstoneKey) or call.get(caller.receiptKey)",
      put: "call.get(caller.receiptKey) or not call.args.intent and call.get(caller.tombstoneKey)",
      tryFirst: "waiting",
    },
    {
      name: "an acquire is let in after its owner's commit",
      find: " or call.get(caller.receiptKey)",
      put: "",
      tryFirst: "waiting",
    },
  ]),
  ...inFile("lua/lock/include/standing.lua", [
    {
      name: "a late acquire cuts its own minimum hold short",
      find: "if old and old.restsUntil > call.now() then",
      put: "if false then",
      tryFirst: "scripts",
    },
    {
      name: "a waiter that is refused stays in the queue",
      find: "  Standing.withdraw(paths, caller)\n  local blocker",
      put: "  local blocker",
    },
    {
      name: "a refusal writes no tombstone",
      find: "Tombstone.keepReply(caller, Reply.busy(",
      put: "(Reply.busy(",
      tryFirst: "endings",
    },
    {
      name: "a repeated grant is not extended",
      find: "    Queue.extend(paths, ticket, ttl)\n",
      put: "",
      tryFirst: "scripts",
    },
  ]),
  ...inFile("lua/lock/include/ask.lua", [
    {
      name: "a descendant that was passed keeps its place",
      find: "blocked.behindSibling, not isNewcomer)",
      put: "blocked.behindSibling, false)",
      tryFirst: "crowds",
    },
    {
      name: "maxWaiters is ignored",
      find: 'isNewcomer and require("crowd").isFull(paths, terms.maxWaiters)',
      put: "false",
      tryFirst: "crowds",
    },
    {
      name: "a grant leaves the stall running",
      find: '    require("stall").afterGrant(paths, isNewcomer)\n',
      put: "",
      tryFirst: "stalls",
    },
  ]),
  ...inFile("lua/lock/include/reply.lua", [
    {
      name: "a key of another type reads as missing",
      find: "found > 0 and withoutString",
      put: "false and withoutString",
      tryFirst: "reading",
    },
  ]),
  ...inFile("lua/lock/include/ticket.lua", [
    {
      name: "a dead waiter stalls the queue for over three seconds",
      find: "WAITER_TTL = 2750",
      put: "WAITER_TTL = 3500",
    },
  ]),
];
