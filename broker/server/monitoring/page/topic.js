// One topic. Its subscribers may be on any broker, so all are asked.
import { allBrokers, ask, bestInformed, isPrompt } from "./cluster.js";
import { html, show } from "./dom.js";
import { clock, counted, duration, perSecond, size, whole } from "./format.js";
import { place } from "./place.js";
import { fromDurable, fromSubscribers, isParked, readersTable } from "./readers.js";
import { chip, handoverText, nameOf, note, quiet, table, term, topicLink } from "./widgets.js";

const SHORTEST_RATE_MS = 500;

/** @type {{view: TopicView, broker: number, rate: number | null} | undefined} */
let last;

/** @type {Map<number, Subscriber[]>} */
const subscribers = new Map();

/** @type {(view: TopicView, broker: number) => number | null} */
function rateOf(view, broker) {
  const before = last?.view.topic === view.topic && last.broker === broker ? last : undefined;
  const span = view.time_ms - (before?.view.time_ms ?? 0);
  if (before && span >= 0 && span < SHORTEST_RATE_MS) return before.rate;
  const gain = view.next_offset - (before?.view.next_offset ?? Infinity);
  last = { view, broker, rate: gain >= 0 && span > 0 ? (gain / span) * 1000 : null };
  return last.rate;
}

/** @type {(title: string, value: Child, ...details: Child[]) => Child} */
const fact = (title, value, ...details) =>
  html("div", {}, html("dt", {}, title), html("dd", {}, html("b", {}, value), note(...details)));

/** @type {(id: string, title: string, ...children: Child[]) => Child} */
const panel = (id, title, ...children) =>
  html("section", { id, class: "panel", "data-key": id }, html("h2", {}, title), ...children);

/** @type {(view: TopicView, rate: number | null) => Child} */
function facts(
  { owner, shared, messages, bytes, first_offset, next_offset, oldest_ms, time_ms },
  rate,
) {
  const offsets =
    messages > 0
      ? ` ${whole(first_offset)} to ${whole(next_offset - 1)}`
      : ` ${whole(next_offset)} is next`;
  return html(
    "dl",
    { id: "facts" },
    fact("Owner", shared ? "shared" : owner === null ? "nobody" : nameOf(owner)),
    fact("Messages a second", perSecond(rate)),
    fact(
      "Messages kept",
      whole(messages),
      term("offset", messages > 0 ? "offsets" : "offset"),
      offsets,
    ),
    fact("Size", size(bytes)),
    oldest_ms === null
      ? fact("Reaches back", "–")
      : fact(
          "Reaches back",
          duration(Math.max(0, time_ms - oldest_ms)),
          `to ${clock(oldest_ms, time_ms)}`,
        ),
  );
}

/** @param {TopicView} view */
function publishers({ claims, claims_omitted, shared }) {
  const role = (/** @type {Claim} */ { live, owns }) =>
    !live
      ? chip("muted", "gone or silent")
      : owns
        ? chip("good", shared ? "shares it" : "owner")
        : chip("plain", "standby");
  const columns = [
    { title: "Publisher" },
    { title: "Role" },
    { title: term("strength", "Strength"), label: "Strength", isNumber: true },
  ];
  const rows = [...claims]
    .sort((a, b) => Number(b.live) - Number(a.live))
    .map((claim) => ({
      key: claim.publisher,
      cells: [nameOf(claim.publisher), role(claim), claim.strength],
    }));
  return panel(
    "publishers",
    "Publishers",
    table(columns, rows) || note("It has none."),
    claims.some(({ live }) => !live) &&
      note("One that is gone or silent takes nothing over, but has its rank back if it returns."),
    claims_omitted > 0 && note(`“tanist owners” lists ${whole(claims_omitted)} more.`),
  );
}

/** @param {TopicView} view */
function limits({ topic, limits: { messages, bytes, age_ms }, held_by, cut_messages, relayed }) {
  /** @type {(key: string, limit: Limit, format: (value: number) => string) => Row} */
  const row = (key, { limit, source }, format) => ({
    key,
    cells: [
      key,
      limit === null ? "unlimited" : format(limit),
      source === null ? quiet("the default") : source === topic ? "this topic" : topicLink(source),
    ],
  });
  return panel(
    "limits",
    "Limits",
    table(
      [{ title: "Limit" }, { title: "At most" }, { title: "Set for" }],
      [row("Messages", messages, whole), row("Size", bytes, size), row("Age", age_ms, duration)],
    ),
    relayed && note("It is relayed, so its messages are passed on and none is kept."),
    held_by !== null && note("Nothing is trimmed until ", nameOf(held_by), " is done with it."),
    cut_messages > 0 &&
      note(
        `For want of disk it has lost ${counted(cut_messages, "message")} that these limits allow.`,
      ),
  );
}

/** @param {TopicView} view */
function readers({ topic, durables, groups }) {
  const all = [
    ...durables.filter((one) => !isParked(one)).map(fromDurable),
    ...[...subscribers].flatMap(([id, some]) => fromSubscribers(some, id)),
  ];
  return panel(
    "topic-readers",
    "Readers",
    readersTable(all, topic),
    ...groups.map((group) =>
      html(
        "p",
        {},
        "The group ",
        html("b", {}, nameOf(group.group)),
        " works on ",
        topicLink(group.topic),
        ".",
      ),
    ),
    all.length + groups.length === 0 && note("It has none."),
  );
}

/** @param {TopicView} view */
const handovers = (view) =>
  view.handovers.length > 0 &&
  panel(
    "handovers",
    "Latest changes of owner",
    html(
      "ol",
      { class: "entries" },
      ...[...view.handovers]
        .reverse()
        .map((handover) =>
          html(
            "li",
            { class: "handover", "data-key": handover.entry },
            html("div", {}, ...handoverText(handover)),
          ),
        ),
    ),
  );

/** @type {(view: TopicView, rate: number | null) => void} */
function drawTopic(view, rate) {
  show("topic-name", nameOf(view.topic), view.relayed && chip("relay", "relayed"));
  if (view.exists)
    show(
      "topic",
      facts(view, rate),
      publishers(view),
      limits(view),
      readers(view),
      handovers(view),
    );
  else show("topic", note("There is no such topic."), readers(view));
}

/**
 * Until a broker has answered.
 * @param {string} name
 */
export function openTopic(name) {
  subscribers.clear();
  show("topic-name", nameOf(name));
  show("topic", note("Asking the brokers"));
}

/** @param {string} name */
export async function refreshTopic(name) {
  const source = bestInformed();
  const asked = allBrokers().filter((broker) => broker === source || isPrompt(broker));
  for (const id of subscribers.keys()) {
    if (!asked.some((broker) => broker.id === id)) subscribers.delete(id);
  }
  /** @type {Reply<TopicView>[]} */
  const replies = await Promise.all(asked.map((broker) => ask(broker, "topic", { name })));
  if (name !== place().get("topic")) return;
  replies.forEach(
    (reply, i) =>
      reply.outcome === "answered" && subscribers.set(asked[i].id, reply.body.subscribers),
  );
  const reply = replies[asked.indexOf(source)];
  if (reply.outcome === "refused") show("topic", note(reply.reason));
  if (reply.outcome === "answered") drawTopic(reply.body, rateOf(reply.body, source.id));
}
