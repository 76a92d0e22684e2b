// Who is behind, by how much, and how soon that costs messages.
import { allBrokers, answers } from "./cluster.js";
import { html, show } from "./dom.js";
import { counted, duration, whole } from "./format.js";
import { timeToLimit } from "./pace.js";
import { meter, nameOf, note, quiet, table, topicLink } from "./widgets.js";

const SOON_MS = 1_800_000;
const MAX_ROWS = 20;

/**
 * Such a reader is still a little behind at any moment.
 * @param {Backlog} backlog
 */
const keepsUp = ({ lost, lag, lag_seconds }) => lost === 0 && lag < 1000 && lag_seconds < 2;

/**
 * The MQTT gateways leave theirs at their last snapshot, on purpose.
 * @param {Durable} durable
 */
export const isParked = ({ durable, topic }) => durable === "$mqtt" && topic === "$mqtt/journal";

/** @type {(durable: Durable) => Reader} */
export const fromDurable = (durable) => ({
  ...durable,
  key: `durable ${durable.durable}\t${durable.topic}`,
  name: durable.durable,
  state: `durable, ${durable.subscribers > 0 ? "connected" : "not connected"}`,
  holds: durable.hold,
});

/**
 * One client may have several on a pattern.
 * @type {(subscribers: Subscriber[], broker: number) => Reader[]}
 */
export const fromSubscribers = (subscribers, broker) =>
  subscribers.map((one, i) => {
    const alike = subscribers
      .slice(0, i)
      .filter(({ connection, topic }) => connection === one.connection && topic === one.topic);
    const key = `subscriber ${broker} ${one.connection} ${alike.length} ${one.topic}`;
    return { ...one, key, name: one.client, state: `subscriber on broker ${broker}`, holds: false };
  });

/** @type {(reader: Reader, left: number | null) => Child} */
function outlook(reader, left) {
  const { lost, holds, fill } = reader;
  const alarm = (/** @type {string} */ tone, /** @type {string} */ text) =>
    html("b", { class: `toned ${tone}` }, text);
  if (lost > 0) return alarm("bad", `has lost ${whole(lost)}`);
  if (holds && fill >= 1) return alarm("bad", "blocks publishers");
  if (keepsUp(reader)) return quiet("keeps up");
  if (left === null) return quiet("measuring");
  if (left === Infinity) return quiet("not growing");
  const text = `${holds ? "blocks publishers" : "loses data"} in ${duration(Math.max(1000, left))}`;
  return left < SOON_MS ? alarm("warn", text) : text;
}

/**
 * The worst first.
 * @param {Reader[]} readers
 * @param {string} scope Keeps their paces apart from those in another table.
 * @param {number} most
 */
export function readersTable(readers, scope, most = Infinity) {
  const ranked = readers
    .map((reader) => {
      const left = keepsUp(reader) ? null : timeToLimit(`${scope}\t${reader.key}`, reader.fill);
      return {
        reader,
        left,
        rank: [
          Math.sign(reader.lost),
          Number((left ?? Infinity) < SOON_MS),
          reader.fill,
          reader.lag,
        ],
      };
    })
    .sort((a, b) => b.rank.map((value, i) => value - a.rank[i]).find(Boolean) ?? 0);
  return table(
    [
      { title: "Reader" },
      { title: "Reads" },
      { title: "Behind", isNumber: true },
      { title: "Oldest unread", isNumber: true },
      { title: "Of its limit" },
      { title: "At this pace" },
    ],
    ranked.slice(0, most).map(({ reader, left }) => ({
      key: reader.key,
      cells: [
        [nameOf(reader.name), note(reader.state, reader.holds && ", holds")],
        topicLink(reader.topic),
        whole(reader.lag),
        reader.lag_seconds > 0 ? duration(reader.lag_seconds * 1000) : "–",
        meter(reader.fill, "Of its limit"),
        outlook(reader, left),
      ],
    })),
  );
}

/** @param {HeardBroker} source */
export function drawReaders({ status }) {
  const heard = allBrokers().filter(answers);
  const behind = [
    ...status.durables.filter((one) => !isParked(one)).map(fromDurable),
    ...heard.flatMap((broker) => fromSubscribers(broker.status.subscribers, broker.id)),
  ].filter((reader) => !keepsUp(reader));
  const subscriptions = heard.reduce((sum, broker) => sum + broker.status.subscriptions, 0);
  const durables = status.durables.length + status.durables_omitted;
  const verdict =
    behind.length === 0
      ? "Nobody is behind. "
      : behind.length > MAX_ROWS && `These are the worst ${MAX_ROWS}. `;
  show(
    "readers",
    readersTable(behind, "", MAX_ROWS),
    status.role !== "leader"
      ? note("Only a leader knows the durable subscriptions, and this page hears none.")
      : note(
          verdict,
          `${counted(subscriptions, "subscription")} open, and ${whole(durables)} durable.`,
        ),
  );
}
