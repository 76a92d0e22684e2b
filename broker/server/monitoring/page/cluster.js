// Asks every broker for its status, and knows which is best informed, so no one broker is needed.
import { get, sleep } from "./api.js";
import { record } from "./history.js";

export const POLL_MS = 500;
const STATUS_VERSION = 1;
const GRACE_MS = 1500;
const SHORTEST_RATE_MS = 300; // Over less, one batch would look like a flood.

/** @type {Map<number, Broker>} */
const brokers = new Map();

/** The broker that served the page. */
export const home = { id: 0, cluster: /** @type {string | null} */ (null) };

export const allBrokers = () => [...brokers.values()].sort((a, b) => a.id - b.id);

/**
 * Its last request was answered, however slowly.
 * @param {Broker} broker
 * @returns {broker is HeardBroker}
 */
export const answers = (broker) => broker.outcome === "answered";

/**
 * Its next answer is not overdue.
 * @param {Broker} broker
 */
export const isPrompt = (broker) =>
  answers(broker) && performance.now() - broker.heardAt < GRACE_MS + 2 * broker.latency;

/**
 * @template T
 * @param {Broker} broker
 * @param {string} route
 * @param {Record<string, string>} query
 * @returns {Promise<Reply<T>>}
 */
export async function ask(broker, route, query = {}) {
  if (broker.id === home.id) return get("", route, query);
  if (broker.http === null) return { outcome: "silent" };
  return get(`${broker.http}/`, route, { ...query, cluster: home.cluster ?? "" });
}

/** @param {Status} status */
function isOurs(status) {
  home.cluster ??= status.cluster;
  if (status.cluster === null || status.cluster === home.cluster) return true;
  if (status.id === home.id) location.reload(); // A new cluster has taken the address.
  return false;
}

/** @param {Broker} broker @param {Status} status */
function takeRates(broker, status) {
  const [from, at] = [broker.ratedFrom, performance.now()];
  const span = status.time_ms - (from?.status.time_ms ?? 0);
  // None is taken across a restart, a silence, or a step of the broker's clock.
  const isSteady =
    from?.status.started_ms === status.started_ms &&
    answers(broker) &&
    Math.abs(span - (at - from.at)) < GRACE_MS + broker.latency;
  if (isSteady && span < SHORTEST_RATE_MS) return;
  broker.ratedFrom = { status, at };
  broker.rates = !isSteady
    ? undefined
    : Object.fromEntries(
        Object.entries(status.totals).map(([name, total]) => [
          name,
          (Math.max(0, total - from.status.totals[name]) / span) * 1000,
        ]),
      );
}

/** @param {Broker} broker @param {Status} status */
function take(broker, status) {
  takeRates(broker, status);
  Object.assign(broker, { outcome: "answered", status, heardAt: performance.now() });
  status.brokers.forEach(meet);
  record(status);
}

/**
 * A broker of Tanist 0.1 has no warnings, and is shown as the others see it.
 * @param {Status} status
 */
const isUnderstood = (status) => status.version === STATUS_VERSION && "warnings" in status;

/** @param {Broker} broker @param {Reply<Status>} reply @param {number} latency */
function onReply(broker, reply, latency) {
  if (reply.outcome !== "answered") {
    broker.outcome = reply.outcome;
  } else if (reply.body.id !== broker.id || !isOurs(reply.body)) {
    broker.outcome = "silent"; // Another machine's loopback address has led to some other broker.
  } else if (isUnderstood(reply.body)) {
    broker.latency = latency;
    take(broker, reply.body);
  } else {
    broker.outcome = "foreign";
  }
}

/** @param {Broker} broker */
async function follow(broker) {
  while (brokers.get(broker.id) === broker) {
    const [pause, askedAt] = [sleep(POLL_MS), performance.now()];
    onReply(broker, await ask(broker, "status"), performance.now() - askedAt);
    await pause;
  }
}

/** @param {Member} member */
function meet({ id, http, endpoint }) {
  const known = brokers.get(id);
  const broker = known ?? { id, http, endpoint, isMember: true, heardAt: 0, latency: 0 };
  broker.http = http ?? broker.http;
  broker.endpoint = endpoint ?? broker.endpoint;
  brokers.set(id, broker);
  if (!known) follow(broker);
  return broker;
}

/** @param {Status} status The first, from the broker that served the page. */
export function begin(status) {
  Object.assign(home, { id: status.id, cluster: status.cluster });
  for (const broker of status.brokers.map(meet)) {
    if (broker.id === status.id) take(broker, status);
  }
}

/** @param {HeardBroker} broker */
function merit(broker) {
  const { role, epoch, leader, applied } = broker.status;
  if (!answers(broker)) return [0, /** @type {Broker} */ (broker).heardAt];
  const leads = role === "leader" || role === "isolated";
  // A leader that is slow to answer this page still counts while another broker follows it.
  const isCurrent =
    isPrompt(broker) ||
    allBrokers().some((other) => isPrompt(other) && other.status?.leader === broker.id);
  return [isCurrent ? 2 : 1, epoch, Number(leads), Number(leader !== null), applied];
}

/** The one that knows most of those that answer or, if none does, the last that did. */
export function bestInformed() {
  const heard = /** @type {HeardBroker[]} */ (allBrokers().filter((broker) => broker.status));
  return heard.sort(
    (a, b) =>
      merit(b)
        .map((value, i) => value - merit(a)[i])
        .find(Boolean) ?? 0,
  )[0];
}

/** The page's own broker is still asked, since a new cluster may take its address. */
export function dismissRemoved() {
  const source = bestInformed();
  if (!isPrompt(source) || source.status.leader === null) return;
  for (const broker of allBrokers()) {
    broker.isMember = source.status.brokers.some(({ id }) => id === broker.id);
    if (!broker.isMember && broker.id !== home.id) brokers.delete(broker.id);
  }
}
