// A card for each broker.
import { allBrokers, answers, isPrompt } from "./cluster.js";
import { html, show } from "./dom.js";
import { counted, duration, size, whole } from "./format.js";
import { chip, meter, note, term } from "./widgets.js";

/** @type {Record<string, string>} */
const TONES = {
  leader: "good",
  follower: "plain",
  learner: "plain",
  down: "bad",
  unknown: "muted",
};

/**
 * Only the best informed broker says who leads: another's last answer may predate an election.
 * @param {Broker} broker
 * @param {HeardBroker} source
 * @param {Member | undefined} seen
 */
function roleOf(broker, source, seen) {
  if (!answers(source)) return "unknown";
  const own = isPrompt(broker) ? broker.status?.role : undefined;
  if (broker.id === source.id) return source.status.role;
  if (seen?.answers === false) return own === "starting" ? own : "down";
  if (broker.id === source.status.leader) return "leader";
  if (own === "leader" || own === "isolated") return "deposed";
  return seen?.role ?? own ?? (!seen?.answers ? "unknown" : seen.voter ? "follower" : "learner");
}

/** @param {Broker} broker */
function describeSilence({ outcome, status, heardAt }) {
  if (outcome === "locked") return "It needs another token";
  if (outcome === "foreign") return "Only its own page can read it";
  if (status) return `Silent for ${duration(performance.now() - heardAt)}`;
  return outcome ? "This page cannot reach it" : "Asking";
}

/** @type {(status: Status, source: HeardBroker) => Child} */
function copyProgress({ history }, source) {
  const all = source.status.history.bytes;
  const copied = Math.min(all, history.copied_bytes);
  return (
    copied < all &&
    html(
      "p",
      { class: "copying" },
      meter(copied / all, "History copied", "plain"),
      ` ${size(copied)} of ${size(all)} copied`,
    )
  );
}

/** @param {Broker} broker @param {HeardBroker} source */
function card(broker, source) {
  const seen = answers(source)
    ? source.status.brokers.find(({ id }) => id === broker.id)
    : undefined;
  const role = roleOf(broker, source, seen);
  const status =
    isPrompt(broker) || (answers(broker) && role !== "down") ? broker.status : undefined;
  const runs = status !== undefined || broker.outcome === "foreign" || broker.outcome === "locked";
  const release = status?.release ?? seen?.version;
  const title = `Broker ${broker.id}`;
  const lag = role !== "down" && broker.id !== source.id ? seen?.lag : null;
  return html(
    "article",
    { class: `broker ${TONES[role] ?? "warn"}`, "data-key": broker.id },
    html(
      "div",
      { class: "heading" },
      html("h2", {}, runs && broker.http ? html("a", { href: broker.http }, title) : title),
      chip("badge", role),
    ),
    note([broker.endpoint, release && `version ${release}`].filter(Boolean).join(" · ")),
    html(
      "p",
      {},
      !status
        ? describeSilence(broker)
        : `${counted(status.clients, "client")} · ${size(status.disk.used_bytes)} on disk`,
    ),
    typeof lag === "number" &&
      html(
        "p",
        { "data-key": "lag" },
        `${whole(lag)} `,
        term("entry", lag === 1 ? "entry" : "entries"),
        " behind",
      ),
    status && seen?.caught_up === false && role !== "down" && copyProgress(status, source),
    seen?.joining && note("It gets a vote once it has caught up"),
    status &&
      role === "down" &&
      html("p", { class: "trouble" }, `It runs, but broker ${source.id} does not hear it`),
    status?.reason && html("p", { class: "trouble" }, `Not ready: ${status.reason}`),
  );
}

/** @param {HeardBroker} source */
export function drawBrokers(source) {
  const shown = allBrokers().filter((broker) => broker.isMember || answers(broker));
  show("brokers", ...shown.map((broker) => card(broker, source)));
}
