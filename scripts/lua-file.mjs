// What one Lua file requires, defines and uses. `require("lock/queue")` is lua/lock/include/queue.lua.
// A module is `local Name = {}`, its members, and `return Name`.
// Each member, and each local at the top of a module, gets a symbol: a name that is unique among all files.
import { checkLua } from "./check-lua.mjs";
import { faultAt, nameOf, nodesOf, parse } from "./lua-syntax.mjs";

/** Comment lines are left empty, so that the lines of an error still match the file's. */
const withoutComments = (source) => source.replace(/^ *--.*$/gm, "");

const stemOf = (module) => /include\/(.*)\.lua/.exec(module)[1].replaceAll("-", "_");

const requiredBy = (node) =>
  node.type === "CallExpression" && node.base.name === "require"
    ? `${JSON.parse(node.arguments[0].raw).replace(/[^/]*$/, "include/$&")}.lua`
    : undefined;

/** What a node declares or assigns to. */
const targetsOf = (node) =>
  node.type === "FunctionDeclaration"
    ? [node.identifier ?? [], node.parameters].flat()
    : (node.variables ?? [node.variable ?? []].flat());

/** The statements that make a module's table and return it. */
function findFrame(file, body) {
  const end = body.at(-1);
  const name = end.type === "ReturnStatement" && end.arguments[0]?.name;
  const start = body.find(({ variables }) => variables?.length === 1 && variables[0].name === name);
  if (start?.init[0]?.fields?.length !== 0) {
    throw faultAt(file, start ?? end, 'must make its table as "local Name = {}", and end in "return Name"');
  }
  return [start, end];
}

/** The statements of the form `local Name = require("name")`. */
function findImports(file, nodes) {
  const imports = nodes.filter((node) => node.type === "LocalStatement" && node.init.some(requiredBy));
  const crowded = imports.find(({ variables }) => variables.length > 1);
  if (crowded) throw faultAt(file, crowded, "must require each module on a line of its own");
  return imports;
}

/** Modules have no tables once they are linked, so their names may only stand before a dot. */
function findMembers(file, nodes, modules) {
  const moduleOf = (node) => modules.get(node.name) ?? requiredBy(node);
  const members = nodes.filter((node) => node.indexer === "." && moduleOf(node.base));
  const stray = nodes.find(
    (node) =>
      (node.isLocal || requiredBy(node)) && moduleOf(node) && !members.some(({ base }) => base === node),
  );
  if (stray) throw faultAt(file, stray, `may use ${nameOf(stray) || "a module"} only before a dot`);
  return members.map((node) => [node, `${stemOf(moduleOf(node.base))}__${node.identifier.name}`]);
}

/** A local that shadows one of these is renamed with it, and so still shadows it. */
function findOwnLocals(file, nodes, body) {
  const declared = body.flatMap((node) =>
    node.type === "LocalStatement" ? node.variables : node.isLocal ? node.identifier : [],
  );
  return nodes
    .filter((node) => node.isLocal && declared.some(({ name }) => name === node.name))
    .map((node) => [node, `${stemOf(file)}_own__${node.name}`]);
}

/**
 * `requires` are all modules that it needs, and `requiresAtTop` those that it always does. `scaffolding` are the
 * statements that linking replaces. Each of the other `statements` at its top has the `references` to symbols in it.
 */
export function readLuaFile(file, text, { isModule }) {
  const source = withoutComments(text);
  checkLua(file, source);
  const { body } = parse(file, source);
  const allNodes = body.flatMap(nodesOf);
  const frame = isModule ? findFrame(file, body) : [];
  const imports = findImports(file, allNodes);
  const modules = new Map(imports.map(({ variables, init }) => [variables[0].name, requiredBy(init[0])]));
  if (isModule) modules.set(frame[0].variables[0].name, file);

  const scaffolding = [...frame, ...imports];
  const dropped = new Set(scaffolding.flatMap(nodesOf));
  const [nodes, kept] = [allNodes, body].map((some) => some.filter((node) => !dropped.has(node)));
  const symbols = new Map([
    ...findMembers(file, nodes, modules),
    ...(isModule ? findOwnLocals(file, nodes, kept) : []),
  ]);
  const targets = new Set(nodes.flatMap(targetsOf));

  const statements = kept.map((statement) => {
    const defined = statement.variables ?? [statement.identifier];
    const references = nodesOf(statement)
      .filter((node) => symbols.has(node))
      .map((node) => ({
        node,
        symbol: symbols.get(node),
        isWritten: targets.has(node),
        isDefined: defined.includes(node),
      }));
    return { file, node: statement, references };
  });
  return {
    file,
    source,
    scaffolding,
    statements,
    requires: allNodes.flatMap((node) => requiredBy(node) ?? []),
    requiresAtTop: imports.filter((node) => body.includes(node)).map(({ init }) => requiredBy(init[0])),
  };
}
