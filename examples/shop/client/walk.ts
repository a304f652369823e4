// Walks every page of the shop at SHOP_URL with the client that its OpenAPI document generates.
import assert from "node:assert/strict";
import createClient from "openapi-fetch";
import type { components, paths } from "./schema.js";

type Order = components["schemas"]["Order"];
type PageInfo = components["schemas"]["PageInfo"];

assert(process.env.SHOP_URL, "set SHOP_URL to the address of a running shop");
const shop = createClient<paths>({ baseUrl: process.env.SHOP_URL });

function getOrders(tenant: number, cursor?: string, sort?: string) {
  return shop.GET("/tenants/{id}/orders", { params: { path: { id: tenant }, query: { cursor, sort, limit: 100 } } });
}

async function* pages(tenant: number, direction: "nextCursor" | "previousCursor", cursor?: string, sort?: string) {
  do {
    const { data, error } = await getOrders(tenant, cursor, sort);
    assert(data, error?.detail);
    const info: PageInfo = data.pageInfo;
    yield { orders: data.items, info };
    cursor = info[direction] ?? undefined;
  } while (cursor);
}

const ids = new Set<number>();
for (let tenant = 1; tenant <= 10; tenant++) {
  const forward: Order[][] = [];
  let lastPage: PageInfo | undefined;
  for await (const { orders, info } of pages(tenant, "nextCursor")) {
    forward.push(orders);
    lastPage = info;
  }

  let newer = Infinity;
  for (const order of forward.flat()) {
    assert.equal(order.tenantId, tenant);
    assert(!ids.has(order.id), `order ${order.id} came twice`);
    assert(Date.parse(order.createdAt) <= newer, `order ${order.id} is out of order`);
    ids.add(order.id);
    newer = Date.parse(order.createdAt);
  }

  assert(lastPage?.previousCursor);
  const backward: Order[][] = [];
  for await (const { orders } of pages(tenant, "previousCursor", lastPage.previousCursor)) {
    backward.unshift(orders);
  }
  assert.deepEqual(backward, forward.slice(0, -1));

  const foreign = await getOrders(tenant + 1, lastPage.previousCursor);
  assert.equal(foreign.error?.status, 400);
}
assert.equal(ids.size, 100_000);

const dearestFirst: Order[] = [];
for await (const { orders } of pages(1, "nextCursor", undefined, "-total_cents,created_at")) {
  dearestFirst.push(...orders);
}
const byTotalThenTime = (a: Order, b: Order) =>
  b.totalCents - a.totalCents || Date.parse(a.createdAt) - Date.parse(b.createdAt);
assert.deepEqual(dearestFirst, [...dearestFirst].sort(byTotalThenTime));
assert.equal(new Set(dearestFirst.map((order) => order.id)).size, 10_000);
assert.equal((await getOrders(1, undefined, "tenant_id")).error?.status, 400);

console.log(`walked ${ids.size} orders forwards and backwards, and ${dearestFirst.length} by total`);
