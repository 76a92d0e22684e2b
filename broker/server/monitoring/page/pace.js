// How soon a backlog reaches its limit, at the pace at which the page has seen it grow.

const WINDOW_MS = 30_000;
const SHORTEST_MS = 2000;

/** @type {Map<string, Placed<{fill: number}>[]>} */
const fills = new Map();

/**
 * Notes how full a backlog is now. Infinity if it does not grow, and null until that can be told.
 * @param {string} key
 * @param {number} fill
 */
export function timeToLimit(key, fill) {
  const at = performance.now();
  const seen = [...(fills.get(key) ?? []).filter((one) => at - one.at < WINDOW_MS), { at, fill }];
  fills.set(key, seen);
  const [first] = seen;
  if (at - first.at < SHORTEST_MS) return null;
  return fill > first.fill ? ((1 - fill) * (at - first.at)) / (fill - first.fill) : Infinity;
}

export function forgetOldPaces() {
  for (const [key, seen] of fills) {
    if (performance.now() - seen[seen.length - 1].at > WINDOW_MS) fills.delete(key);
  }
}
