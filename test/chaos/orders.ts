// What customers send. An "order" here is either the shop's order or a claim in its flash sale.
import { saleOfClaim } from "../../functions/shop/claims.js";
import { saleOfOrder } from "../../functions/shop/orders.js";

// Tea and coffee keep the locks contended. One offer after another sells out, so last units are fought over.
const OFFERS = Array.from({ length: 400 }, (_, number) => `offer-${number}`);
const ORDERS_PER_OFFER = 25;
export const OPENING_STOCK = {
  tea: 1_000_000,
  coffee: 1_000_000,
  ...Object.fromEntries(OFFERS.map((sku) => [sku, 6])),
};

const offerFor = (number) => OFFERS[Math.floor(number / ORDERS_PER_OFFER) % OFFERS.length];

export function cart(number, random) {
  const offer = offerFor(number);
  const skus = random.pick([["tea"], ["coffee"], ["tea", "coffee"], ["coffee", "tea"], [offer, "tea"]]);
  return { orderId: `order-${number}`, items: skus.map((sku) => ({ sku, quantity: 1 + random.below(3) })) };
}

/** Mostly claims, so that batches form. The carts among them split batches and compete for the same stock. */
export function claimOrCart(number, random) {
  if (!random.below(6)) return cart(number, random);
  return { customerId: `customer-${number}`, sku: random.pick(["tea", offerFor(number)]) };
}

export const isClaim = (order) => "customerId" in order;
export const saleOf = (order) => (isClaim(order) ? saleOfClaim(order) : saleOfOrder(order));
export const isReceiptKey = (key) => /^shop:(order|claim):/.test(key);
