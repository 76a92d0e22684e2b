// Requests to brokers, and the token that they may need.

const TIMEOUT_MS = 4000;
const TOKEN_KEY = "tanist-token";

export const hasToken = () => sessionStorage.getItem(TOKEN_KEY) !== null;

/**
 * It is kept until the tab is closed.
 * @param {string} token
 */
export const setToken = (token) => sessionStorage.setItem(TOKEN_KEY, token);

function deadline() {
  const controller = new AbortController();
  setTimeout(() => controller.abort(), TIMEOUT_MS);
  return controller.signal;
}

/**
 * A script is not told why a request failed, but an opaque response shows that somebody is there.
 * @param {string} base
 */
function isListening(base) {
  const signal = deadline();
  return fetch(`${base}healthz`, { mode: "no-cors", signal }).then(
    () => true,
    () => false,
  );
}

/**
 * @template T
 * @param {string} base Empty for the broker that served the page.
 * @param {string} route
 * @param {Record<string, string>} query
 * @returns {Promise<Reply<T>>}
 */
export async function get(base, route, query) {
  const signal = deadline();
  const headers = new Headers();
  if (hasToken()) headers.set("Authorization", `Bearer ${sessionStorage.getItem(TOKEN_KEY)}`);
  try {
    const response = await fetch(`${base}${route}?${new URLSearchParams(query)}`, {
      signal,
      headers,
    });
    if (response.ok) return { outcome: "answered", body: await response.json() };
    const reason = await response.text();
    if (response.status === 401) return { outcome: "locked" };
    return response.status === 400 ? { outcome: "refused", reason } : { outcome: "busy" };
  } catch {
    return { outcome: base && !signal.aborted && (await isListening(base)) ? "foreign" : "silent" };
  }
}

/** @param {number} ms */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
