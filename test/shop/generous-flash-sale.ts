/** A broken flash sale for the demo to find out: it grants every claim and deducts nothing. */
export const handler = async ({ sku }) => ({ statusCode: sku.includes("warm-up") ? 404 : 200, body: "{}" });
