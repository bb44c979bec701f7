import * as z from "zod";
import { BadInput } from "./answers.js";

export const MAX_QUANTITY = 1_000_000;
const MAX_ITEMS = 100;
const MAX_NAME_LENGTH = 128;
const MAX_BODY_BYTES = 256 * 1024;

const must = (what: string) => ({
  error: ({ input }: { input: unknown }): string => (input === undefined ? "is missing" : `must be ${what}`),
});
const refuseAs = (code: string, error: string) => ({ error, params: { code }, abort: true });

const name = z.preprocess(
  (value) => (Number.isSafeInteger(value) ? String(value) : value),
  z
    .string(must("text, or a whole number below 2^53"))
    .trim()
    .normalize()
    .min(1, "is empty")
    .max(MAX_NAME_LENGTH, `is longer than ${MAX_NAME_LENGTH} characters`)
    // Half a surrogate pair is stored as U+FFFD, so two such names would share a Redis key.
    .regex(/^[^\p{Cc}\p{Cs}\uFFFD]*$/u, "has a control character or is not valid UTF-8"),
);

const quantity = z.preprocess(
  // Forms send digits as text. "1.000" and "1,000" stay text and are refused: they may mean 1 or 1000.
  (value) => (typeof value === "string" && /^\s*-?\d+\s*$/.test(value) ? Number(value) : value),
  z
    .custom<number>((value) => typeof value === "number", must("a number, such as 2"))
    .refine(
      (count) => count !== 0,
      refuseAs("QUANTITY_ZERO", "is zero: order at least 1, or leave the item out"),
    )
    .refine((count) => count > 0, refuseAs("QUANTITY_NEGATIVE", "is negative"))
    .refine((count) => count <= MAX_QUANTITY, refuseAs("QUANTITY_TOO_LARGE", `is over ${MAX_QUANTITY}`))
    .refine(Number.isInteger, refuseAs("QUANTITY_FRACTIONAL", "is not a whole number")),
);

const item = z.object({ sku: name, quantity }, must("an object with sku and quantity"));

const items = z
  .array(z.unknown(), must("a list"))
  .min(1, "is empty")
  .max(MAX_ITEMS, `has more than ${MAX_ITEMS} entries`)
  .pipe(z.array(item))
  .transform(sumBySku);

const orderSchema = z.object({ orderId: name, items }, must("an object with orderId and items"));
const restockSchema = z.object({ restockId: name, items }, must("an object with restockId and items"));
const claimSchema = z
  .object(
    {
      customerId: name,
      sku: name,
      // Ignoring it would tell a customer who asked for three that all went well.
      quantity: quantity.refine((count) => count === 1, "must be 1, or left out").optional(),
    },
    must("an object with customerId and sku"),
  )
  .transform(({ customerId, sku }) => ({ customerId, sku }));
const stockQuerySchema = z.object({ sku: name }, must("an object with sku"));

/** The IAM principal, where the platform names one. It is never taken from the body. */
type Sent = { caller?: string | undefined };

export type Item = z.output<typeof item>;
export type Order = z.output<typeof orderSchema> & Sent;
export type Claim = z.output<typeof claimSchema> & Sent;
export type Restock = z.output<typeof restockSchema> & Sent;

/** Sorted, so that a repeat is recognised however it arranges its lines. */
function sumBySku(lines: Item[], context: z.RefinementCtx): Item[] {
  const sums = new Map<string, number>();
  for (const { sku, quantity } of lines) sums.set(sku, (sums.get(sku) ?? 0) + quantity);
  const summed = [...sums].map(([sku, quantity]) => ({ sku, quantity }));
  const huge = summed.find(({ quantity }) => quantity > MAX_QUANTITY);
  if (huge) {
    const message = `add up to over ${MAX_QUANTITY} of ${JSON.stringify(huge.sku)}`;
    context.addIssue({ code: "custom", message, params: { code: "QUANTITY_TOO_LARGE" } });
  }
  return summed.sort((a, b) => (a.sku < b.sku ? -1 : 1));
}

function check<Output>(schema: z.ZodType<Output>, input: unknown): Output {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  const issue = result.error.issues[0] as z.core.$ZodIssue;
  const code = (issue.code === "custom" && issue.params?.code) || "BAD_REQUEST";
  const field = issue.path.join(".").replace(/\.(\d+)/, "[$1]");
  throw new BadInput(code, `${field || "The request"} ${issue.message}`);
}

export const parseOrder = (input: unknown, caller?: string): Order => ({
  ...check(orderSchema, input),
  caller,
});
export const parseClaim = (input: unknown, caller?: string): Claim => ({
  ...check(claimSchema, input),
  caller,
});
export const parseRestock = (input: unknown, caller?: string): Restock => ({
  ...check(restockSchema, input),
  caller,
});
export const parseSku = (input: unknown): string => check(stockQuerySchema, input).sku;

export function parseJson(body: Uint8Array): unknown {
  if (body.length > MAX_BODY_BYTES) {
    throw new BadInput("BODY_TOO_LARGE", `The body is over ${MAX_BODY_BYTES} bytes`, 413);
  }
  try {
    return JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(body));
  } catch (error) {
    throw new BadInput("BAD_JSON", `The body is not JSON in UTF-8: ${(error as Error).message}`);
  }
}
