// Reads Lua for the build's checks and for the linker.
import luaparse from "luaparse";

export function parse(file, source) {
  try {
    return luaparse.parse(source, { scope: true, locations: true, ranges: true, luaVersion: "5.1" });
  } catch (cause) {
    throw new Error(`lua/${file}:${cause.line} is not valid Lua: ${cause.message}`, { cause });
  }
}

/** The node and all that it contains, outer ones first. */
export function nodesOf(node) {
  const children = Object.values(node).flat();
  return [node, ...children.filter((child) => child?.type).flatMap(nodesOf)];
}

/** As in `count`, `Record.walk` or `text:gmatch`. */
export const nameOf = (node) =>
  node?.type === "MemberExpression"
    ? nameOf(node.base) + node.indexer + node.identifier.name
    : (node?.name ?? "");

export const faultAt = (file, node, fault) => new Error(`lua/${file}:${node.loc.start.line} ${fault}`);

/** The starts, and all that can be reached from them through `next`. */
export function reachable(starts, next) {
  const reached = new Set(starts);
  for (const one of reached) for (const other of next(one)) reached.add(other);
  return reached;
}
