// What has happened, the latest first.
import { html, show } from "./dom.js";
import { brokersNamed, clock, duration } from "./format.js";
import { allEpisodes, allEvents, keyOf, remembered } from "./history.js";
import { handoverText, note, topicLink } from "./widgets.js";

/** @typedef {{key: string, time_ms: number, rank: number, tone: string, words: Child[]}} Entry */

/**
 * An election is no fault: that is the loss of a leader before it.
 * @param {BrokerEvent} event
 * @returns {Entry}
 */
function fromEvent(event) {
  const entry = { key: keyOf(event), time_ms: event.time_ms };
  if (event.event === "handover") {
    return {
      ...entry,
      rank: event.entry,
      tone: "handover",
      words: [topicLink(event.topic), ": ", ...handoverText(event)],
    };
  }
  if (event.event === "leader_lost") {
    return {
      ...entry,
      rank: event.epoch + 0.5,
      tone: "warn",
      words: [`Broker ${event.leader} no longer leads`],
    };
  }
  const took =
    event.leaderless_ms !== null && note(`elected after ${duration(event.leaderless_ms)}`);
  return {
    ...entry,
    rank: event.epoch,
    tone: "good",
    words: [`Broker ${event.leader} leads epoch ${event.epoch}`, took],
  };
}

/** @param {Episode} episode @returns {Entry} */
function fromEpisode({ incident, broker, time_ms, duration_ms, over, goesOn, witnesses }) {
  const others = time_ms < remembered().last ? ", and perhaps others since restarted," : "";
  const [tone, text] = {
    no_leader: ["bad", "Outage: there was no leader"],
    no_zookeeper: ["warn", `${brokersNamed(witnesses)}${others} lost ZooKeeper`],
    broker_down: ["warn", `Broker ${broker} stopped answering`],
  }[incident];
  const length = over
    ? `for ${duration(duration_ms)}`
    : goesOn
      ? `for ${duration(duration_ms)} so far`
      : `for at least ${duration(duration_ms)}`;
  return {
    key: `${incident} ${broker} ${time_ms}`,
    time_ms,
    rank: 0,
    tone,
    words: [html("b", {}, text), note(length)],
  };
}

/** @param {Status} status Of the best informed broker. */
export function drawTimeline({ epoch, leader, time_ms: now }) {
  // A leader that one broker gave up on, and that still leads, was only late.
  const events = allEvents().filter(
    (event) => event.event !== "leader_lost" || event.epoch < epoch || leader === null,
  );
  const entries = [...events.map(fromEvent), ...allEpisodes().map(fromEpisode)].sort(
    (a, b) => b.time_ms - a.time_ms || b.rank - a.rank,
  );
  show(
    "timeline",
    ...entries.map(({ key, time_ms, tone, words }) => {
      const datetime = new Date(time_ms).toISOString();
      return html(
        "li",
        { class: tone, "data-key": key },
        html("time", { datetime, title: datetime }, clock(time_ms, now)),
        html("div", {}, ...words),
      );
    }),
    html(
      "li",
      { class: "quiet muted", "data-key": "reach" },
      `The brokers remember nothing before ${clock(remembered().first, now)}.`,
    ),
  );
}
