// Redis has no `require`, so a script and the modules that it requires become one text.
//
// A store builds every function and table anew at each call of a script. So members of modules become plain locals,
// constants are written out, and what the script cannot reach is left out. Modules that are only required
// inside a function or a branch are late: they, and the functions that only they use, are built on first use.
// Every line keeps its number in its file.
import { createHash } from "node:crypto";
import { checkAssignments } from "./check-lua.mjs";
import { readLuaFile } from "./lua-file.mjs";
import { faultAt, nameOf, nodesOf, reachable } from "./lua-syntax.mjs";

const lineBreaks = (text) => text.replace(/[^\n]/g, "");
const unique = (values) => [...new Set(values)];

/** The script's modules in the order in which they are needed, and then the script. */
function collect(file, read, requiredBy = [], found = new Map()) {
  if (found.has(file)) return found;
  if (requiredBy.includes(file)) throw new Error(`lua/${file} requires itself, through ${requiredBy.at(-1)}`);
  let text;
  try {
    text = read(file);
  } catch (cause) {
    throw new Error(`lua/${requiredBy.at(-1)} requires lua/${file}, which cannot be read`, { cause });
  }
  const lua = readLuaFile(file, text, { isModule: requiredBy.length > 0 });
  for (const module of lua.requires) collect(module, read, [...requiredBy, file], found);
  return found.set(file, lua);
}

/** By symbol: the statement that defines it. */
function findDefinitions(statements) {
  const definitions = new Map();
  for (const statement of statements) {
    for (const { symbol, isDefined } of statement.references)
      if (isDefined && !definitions.has(symbol)) definitions.set(symbol, statement);
  }
  for (const { file, references } of statements) {
    const unknown = references.find(({ symbol }) => !definitions.has(symbol));
    if (unknown)
      throw faultAt(file, unknown.node, `uses ${nameOf(unknown.node)}, which its module does not define`);
  }
  return definitions;
}

/** By symbol: the number or string that is its only value. */
function findConstants(statements, definitions) {
  const written = statements.flatMap(({ references }) => references.filter(({ isWritten }) => isWritten));
  const constants = new Map();
  for (const [symbol, { node }] of definitions) {
    const isLiteral = node.variables?.length === 1 && /^(Numeric|String)Literal$/.test(node.init[0]?.type);
    if (isLiteral && written.filter((other) => other.symbol === symbol).length === 1) {
      constants.set(symbol, `(${node.init[0].raw})`);
    }
  }
  return constants;
}

/** The statements that run at every call, and those that run on the first use of a late module. */
function divide(script, files, definitions, constants) {
  const atTop = reachable([script], (file) => files.get(file).requiresAtTop);
  const isEarly = ({ file }) => atTop.has(file);
  const uses = ({ references }) =>
    references.filter(({ symbol }) => !constants.has(symbol)).map(({ symbol }) => definitions.get(symbol));
  const onlyDefines = (statement) =>
    statement.node.type === "FunctionDeclaration" ||
    (statement.references.length > 0 &&
      statement.references.every(
        ({ symbol, isDefined }) => isDefined && definitions.get(symbol) === statement,
      ) &&
      !nodesOf(statement.node).some(({ type }) => type.endsWith("CallExpression")));
  const roots = [...files.values()]
    .flatMap(({ statements }) => statements)
    .filter((statement) => statement.file === script || !onlyDefines(statement));

  const early = reachable(roots.filter(isEarly), (statement) => uses(statement).filter(isEarly));
  return { early, late: new Set([...reachable(roots, uses)].filter((statement) => !early.has(statement))) };
}

/** Puts each text in the place of its node. An edit inside an earlier one is void. */
function applyEdits(source, edits) {
  let result = "";
  let from = 0;
  for (const [{ range }, text] of edits.toSorted(([one], [other]) => one.range[0] - other.range[0])) {
    if (range[0] < from) continue;
    result += source.slice(from, range[0]) + text + lineBreaks(source.slice(...range));
    from = range[1];
  }
  return result + source.slice(from);
}

/** The file with only the chosen statements, or nothing if it has none of them. */
function excerpt({ file, source, scaffolding, statements }, chosen, spell) {
  const kept = statements.filter((statement) => chosen.has(statement));
  if (kept.length === 0) return [];
  const dropped = [...scaffolding, ...statements.filter((one) => !chosen.has(one)).map(({ node }) => node)];
  const references = kept.flatMap(({ references }) => references);
  const edits = [
    ...dropped.map((node) => [node, ""]),
    ...references.map(({ node, symbol }) => [node, spell(symbol)]),
  ];
  const members = references
    .filter(({ node, isDefined }) => isDefined && node.indexer)
    .map(({ symbol }) => symbol);
  const declaration = members.length > 0 ? `local ${unique(members).join(", ")} ` : "";
  const text = `${declaration}${applyEdits(source, edits).trimEnd()}\n`;
  // What was an assignment to a member is now one to a local.
  checkAssignments(file, text);
  return [{ file, text }];
}

/** Returns the script's `parts` in order, each with its `file`, `text` and `firstLine`, and the `sha` of the whole. */
export function linkScript(script, read) {
  const files = collect(script, read);
  const statements = [...files.values()].flatMap((lua) => lua.statements);
  const definitions = findDefinitions(statements);
  const constants = findConstants(statements, definitions);
  const { early, late } = divide(script, files, definitions, constants);

  const isLate = (symbol) => late.has(definitions.get(symbol));
  const spell = (symbol) => constants.get(symbol) ?? symbol;
  const spellEarly = (symbol) => (isLate(symbol) ? `require_late().${symbol}` : spell(symbol));
  const parts = [...files.values()].flatMap((lua) => excerpt(lua, early, spellEarly));
  const lateParts = [...files.values()].flatMap((lua) => excerpt(lua, late, spell));

  if (lateParts.length > 0) {
    const entries = [...early]
      .flatMap(({ references }) => references.map(({ symbol }) => symbol))
      .filter(isLate);
    const table = unique(entries)
      .map((symbol) => `${symbol} = ${symbol}`)
      .join(", ");
    lateParts[0].text = `function require_late() if not late__entries then ${lateParts[0].text}`;
    lateParts.at(-1).text += `late__entries = { ${table} } end return late__entries end\n`;
    parts.splice(-1, 0, ...lateParts);
    parts[0].text = `local require_late, late__entries ${parts[0].text}`;
  }

  let nextLine = 1;
  for (const part of parts) {
    part.firstLine = nextLine;
    nextLine += lineBreaks(part.text).length;
  }
  const whole = parts.map(({ text }) => text).join("");
  return { parts, sha: createHash("sha1").update(whole).digest("hex") };
}
