// JSON whose numbers keep all their digits. JSON.parse rounds a long one, and two ids could then pass for the same.

/** A double has room for 15 digits, and for an exponent of two. */
const MAY_BE_ROUNDED = /[\d.]{16}|\d[eE][+-]?\d{3}/;
const ESCAPE_QUOTE_OR_NUMBER = /\\.|"|-?\d[\d.eE+-]*/g;

/** One spelling for each value: the digits without zeros around them, and the place of the point. */
function normalize(number: string): string {
  const [, sign, whole = "", fraction = "", exponent = 0] =
    /^(-?)(\d+)\.?(\d*)(?:e(.+))?$/i.exec(number) ?? [];
  const digits = /[1-9](?:\d*[1-9])?/.exec(whole + fraction);
  if (!digits) return "0";
  if (Math.abs(Number(exponent)) > Number.MAX_SAFE_INTEGER / 2) return number;
  return `${sign}.${digits[0]}e${whole.length - digits.index + Number(exponent)}`;
}

const isExact = (number: string): boolean =>
  Number.isFinite(Number(number)) && normalize(String(Number(number))) === normalize(number);

/**
 * Throws as JSON.parse does. A number that it would round becomes `[Infinity, its text]`, which nothing else can
 * become, since a number that parses as Infinity is one of those.
 */
export function parseExactly(text: string): { json: unknown; hasLongNumber: boolean } {
  const json: unknown = JSON.parse(text);
  if (!MAY_BE_ROUNDED.test(text)) return { json, hasLongNumber: false };
  let isInString = false;
  const exact = text.replace(ESCAPE_QUOTE_OR_NUMBER, (token) => {
    if (token === '"') isInString = !isInString;
    return isInString || token === '"' || isExact(token) ? token : `[1e999,"${normalize(token)}"]`;
  });
  return exact === text ? { json, hasLongNumber: false } : { json: JSON.parse(exact), hasLongNumber: true };
}
