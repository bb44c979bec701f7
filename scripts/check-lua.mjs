// What the build refuses in a Lua file. Upstash's compiler, gopher-lua, gets some assignments wrong, and a script
// that does not end holds its whole database.
import { faultAt, nameOf, nodesOf, parse, reachable } from "./lua-syntax.mjs";

const GLOBALS =
  "redis error ipairs math pairs pcall require string table tonumber tostring type unpack".split(" ");
const READS_ARGUMENTS = "store/include/call.lua";
const FINITE_ITERATORS = /^(ipairs|pairs|Record\.walk|.*:gmatch)$/;
// Lets `lockstile doctor` find out whether a store has the compiler's faults.
const ON_PURPOSE = "-- miscompiled on purpose";

const isVariable = (node) => node.type === "Identifier";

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

const isEndless = (node) =>
  node.type === "WhileStatement" ||
  node.type === "RepeatStatement" ||
  (node.type === "ForNumericStatement" && nameOf(node.end) === "math.huge") ||
  (node.type === "ForGenericStatement" && !FINITE_ITERATORS.test(nameOf(node.iterators[0].base)));

/** A tail call never overflows the stack. Modules cannot require each other in a circle, so one file shows it all. */
function findRecursion(nodes) {
  const functions = nodes.filter((node) => node.type === "FunctionDeclaration" && node.identifier);
  const calledBy = (caller) => {
    const names = nodesOf(caller).map((node) => node.type === "CallExpression" && nameOf(node.base));
    return functions.filter(({ identifier }) => names.includes(nameOf(identifier)));
  };
  return functions.find((start) => reachable(calledBy(start), calledBy).has(start));
}

export function checkAssignments(file, source) {
  const { body, comments } = parse(file, source);
  const onPurpose = comments.filter(({ raw }) => raw === ON_PURPOSE).map(({ loc }) => loc.start.line);
  for (const node of body.flatMap(nodesOf).filter(({ type }) => type === "AssignmentStatement")) {
    const fault = assignmentFault(node);
    if (fault && !onPurpose.includes(node.loc.start.line)) throw faultAt(file, node, fault);
  }
}

/** Throws at the first fault, with its file and line. */
export function checkLua(file, source) {
  const refuse = (node, fault) => {
    if (node) throw faultAt(file, node, fault);
  };
  const { body, globals } = parse(file, source);
  const nodes = body.flatMap(nodesOf);

  // A module that is used but not required would otherwise fail only when its line runs.
  const allowed = [...GLOBALS, ...(file === READS_ARGUMENTS ? ["KEYS", "ARGV"] : [])];
  const unknown = globals.find(({ name }) => !allowed.includes(name));
  refuse(unknown, `uses ${unknown?.name}, which it neither defines nor requires`);
  checkAssignments(file, source);
  refuse(
    nodes.find(isEndless),
    'has a loop without a bound. Use "for" with a count, ipairs, pairs, gmatch or Record.walk',
  );
  refuse(findRecursion(nodes), "has a function that calls itself, and so may never end");
}
