// Makes one history of what the brokers remember, each of which has seen only a part.

const MAX_MEMOIRS = 32;
const SLACK_MS = 1000; // Brokers notice the same thing at slightly different times.
const CURRENT_MS = 5000;

/**
 * The last status of each run of each broker, so that a restart forgets nothing that the page knew.
 * @type {Map<string, Placed<{status: Status}>>}
 */
const memoirs = new Map();

/** @param {Status} status */
export function record(status) {
  const key = `${status.id} ${status.started_ms}`;
  memoirs.delete(key);
  memoirs.set(key, { status, at: performance.now() });
  if (memoirs.size > MAX_MEMOIRS) memoirs.delete([...memoirs.keys()][0]);
}

/** Some broker remembers what happened since `first`, and all do since `last`. */
export function remembered() {
  /** @type {Map<number, number>} */
  const starts = new Map();
  for (const { status } of memoirs.values()) {
    starts.set(status.id, Math.min(status.started_ms, starts.get(status.id) ?? Infinity));
  }
  return { first: Math.min(...starts.values()), last: Math.max(...starts.values()) };
}

/** @param {BrokerEvent} event */
export const keyOf = (event) =>
  `${event.event} ${event.event === "handover" ? event.entry : event.epoch}`;

/**
 * Each broker tells when it learnt of an event, so the first to know is nearest the truth. One that
 * started after an election does not know when that was.
 */
export function allEvents() {
  /** @type {Map<string, Placed<BrokerEvent>>} */
  const events = new Map();
  for (const { status, at } of memoirs.values()) {
    for (const event of status.events) {
      const isHearsay =
        event.event === "election" && event.leaderless_ms === null && event.leader !== status.id;
      if (isHearsay || event.time_ms >= (events.get(keyOf(event))?.time_ms ?? Infinity)) continue;
      events.set(keyOf(event), { ...event, at: at + event.time_ms - status.time_ms });
    }
  }
  return [...events.values()];
}

/** @param {Incident} incident */
const endOf = (incident) => incident.time_ms + incident.duration_ms;

/** @param {Incident} a @param {Incident} b */
const overlap = (a, b) => a.time_ms <= endOf(b) + SLACK_MS && b.time_ms <= endOf(a) + SLACK_MS;

/**
 * A broker that is cut off takes all others for down. It was so if another, which had a leader all
 * the while, missed it.
 * @param {Episode} outage
 * @param {Episode[]} all
 */
function isOneSided(outage, all) {
  const meanwhile = all.filter((other) => overlap(other, outage));
  const leaderless = meanwhile
    .filter(({ incident }) => incident === "no_leader")
    .map(({ witnesses }) => witnesses[0]);
  return meanwhile.some(
    ({ broker, witnesses }) => broker === outage.witnesses[0] && !leaderless.includes(witnesses[0]),
  );
}

/** @returns {Placed<Episode>[]} */
function reportedIncidents() {
  const all = [...memoirs.values()].flatMap(({ status, at }) =>
    status.incidents.map((incident) => ({
      ...incident,
      at: at + incident.time_ms - status.time_ms,
      witnesses: [status.id],
      goesOn: !incident.over && performance.now() - at < CURRENT_MS,
    })),
  );
  const cutOff = all.filter((one) => one.incident === "no_leader" && isOneSided(one, all));
  return all.filter(
    (one) =>
      one.incident === "no_zookeeper" ||
      !cutOff.some((outage) => outage.witnesses[0] === one.witnesses[0] && overlap(outage, one)),
  );
}

export function allEpisodes() {
  /** @type {Placed<Episode>[]} */
  const episodes = [];
  for (const one of reportedIncidents().sort((a, b) => a.time_ms - b.time_ms)) {
    const same = episodes.find(
      (episode) =>
        episode.incident === one.incident &&
        episode.broker === one.broker &&
        one.time_ms <= endOf(episode),
    );
    if (!same) {
      episodes.push(one);
      continue;
    }
    if (endOf(one) > endOf(same)) {
      same.duration_ms = endOf(one) - same.time_ms;
      Object.assign(same, { over: one.over, goesOn: one.goesOn });
    }
    same.witnesses = [...new Set([...same.witnesses, ...one.witnesses])].sort((a, b) => a - b);
  }
  return episodes;
}
