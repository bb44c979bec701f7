// What the build refuses in a Lua file. Upstash's compiler, gopher-lua, gets some assignments wrong, and a script
// that does not end holds its whole database.
import luaparse from "luaparse";

const GLOBALS = "redis error ipairs math pairs require string table tonumber tostring type unpack".split(" ");
const READS_ARGUMENTS = "include/call.lua";
const FINITE_ITERATORS = /^(ipairs|pairs|Record\.walk|.*:gmatch)$/;
// Lets `lockstile doctor` find out whether a store has the compiler's faults.
const ON_PURPOSE = "-- miscompiled on purpose";

const isVariable = (node) => node.type === "Identifier";

/** The node and all that it contains. */
const nodesOf = (node) => [
  node,
  ...Object.values(node)
    .flat()
    .flatMap((child) => (child?.type ? nodesOf(child) : [])),
];

/** As in `count`, `Record.walk` or `text:gmatch`. */
const nameOf = (node) =>
  node?.type === "MemberExpression"
    ? nameOf(node.base) + node.indexer + node.identifier.name
    : (node?.name ?? "");

/** gopher-lua writes each value straight into its variable, before it has worked out the rest of the statement. */
function assignmentFault({ variables, init, loc }) {
  const isCall = init[0].type === "CallExpression";
  const endsInParenthesis = init[0].loc.end.column !== loc.end.column;
  const takesResults = variables.every(isVariable) && init.length === 1 && isCall && !endsInParenthesis;
  if (variables.length + init.length > 2 && variables.some(isVariable) && !takesResults) {
    return "assigns several values at once to a variable and others, which gopher-lua gets wrong. Assign one at a time";
  }
  if (isVariable(variables[0]) && init[0].type === "LogicalExpression") {
    return `assigns the result of "${init[0].operator}" to an existing variable, which gopher-lua gets wrong. Use "if" or a new local`;
  }
  if (isVariable(variables[0]) && isCall && endsInParenthesis) {
    return "assigns a call in parentheses to an existing variable, which gopher-lua gets wrong. Use a new local";
  }
}

function loopFault(node) {
  const isEndless =
    node.type === "WhileStatement" ||
    node.type === "RepeatStatement" ||
    (node.type === "ForNumericStatement" && nameOf(node.end) === "math.huge") ||
    (node.type === "ForGenericStatement" && !FINITE_ITERATORS.test(nameOf(node.iterators[0].base)));
  if (isEndless)
    return 'has a loop without a bound. Use "for" with a count, ipairs, pairs, gmatch or Record.walk';
}

/** A tail call never overflows the stack. Modules cannot require each other in a circle, so one file shows it all. */
function findRecursion(nodes) {
  const functions = nodes.filter((node) => node.type === "FunctionDeclaration" && node.identifier);
  const calledBy = (caller) => {
    const names = nodesOf(caller).map((node) => node.type === "CallExpression" && nameOf(node.base));
    return functions.filter(({ identifier }) => names.includes(nameOf(identifier)));
  };
  return functions.find((start) => {
    const reached = new Set(calledBy(start));
    for (const caller of reached) for (const called of calledBy(caller)) reached.add(called);
    return reached.has(start);
  });
}

/** Throws at the first fault, with its file and line. */
export function checkLua(file, source) {
  const refuse = (node, fault) => {
    if (node && fault) throw new Error(`lua/${file}:${node.loc.start.line} ${fault}`);
  };
  const { body, globals, comments } = luaparse.parse(source, {
    scope: true,
    locations: true,
    luaVersion: "5.1",
  });
  const nodes = body.flatMap(nodesOf);
  const onPurpose = comments.filter(({ raw }) => raw === ON_PURPOSE).map(({ loc }) => loc.start.line);

  // A module that is used but not required would otherwise fail only when its line runs.
  const allowed = [...GLOBALS, ...(file === READS_ARGUMENTS ? ["KEYS", "ARGV"] : [])];
  const unknown = globals.find(({ name }) => !allowed.includes(name));
  refuse(unknown, `uses ${unknown?.name}, which it neither defines nor requires`);

  for (const node of nodes) {
    if (node.type === "AssignmentStatement" && !onPurpose.includes(node.loc.start.line)) {
      refuse(node, assignmentFault(node));
    }
    refuse(node, loopFault(node));
  }
  refuse(findRecursion(nodes), "has a function that calls itself, and so may never end");
}
