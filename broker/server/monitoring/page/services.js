// Work queues and MQTT gateways. Each panel is there only if the cluster has some.
import { answers } from "./cluster.js";
import { byId, html, show } from "./dom.js";
import { counted, duration, whole } from "./format.js";
import { placeWith } from "./place.js";
import { chip, meter, nameOf, note, table, topicLink } from "./widgets.js";

/** @type {Column[]} */
const GROUP_COLUMNS = [
  { title: "Group" },
  ...["Workers", "Waiting", "Running", "Retrying", "Done", "Dead letters", "Oldest job"].map(
    (title) => ({ title, isNumber: true }),
  ),
  { title: "Of its limit" },
];

/** @type {(group: Group) => Row} */
const groupRow = (group) => ({
  key: group.group,
  cells: [
    [nameOf(group.group), note("on ", topicLink(group.topic))],
    ...[group.workers, group.waiting, group.running, group.retrying, group.done].map((count) =>
      whole(count),
    ),
    group.dead === 0
      ? "0"
      : html(
          "a",
          { class: "toned warn", href: placeWith({ topic: group.dead_letter }) },
          whole(group.dead),
        ),
    group.oldest_seconds > 0 ? duration(group.oldest_seconds * 1000) : "–",
    meter(group.fill, "Of its limit"),
  ],
});

/** @param {Status} status */
export function drawGroups({ groups, groups_omitted }) {
  byId("groups-panel").hidden = groups.length === 0;
  show(
    "groups",
    table(GROUP_COLUMNS, groups.map(groupRow)),
    groups_omitted > 0 && note(`“tanist groups” lists ${counted(groups_omitted, "more group")}.`),
  );
}

/** @param {HeardBroker} source */
export function drawGateways(source) {
  const { gateways, gateways_omitted, leader } = source.status;
  const isKnown = answers(source) && leader !== null;
  const stateOf = (/** @type {boolean} */ live) =>
    !isKnown ? chip("plain", "unknown") : live ? chip("good", "connected") : chip("bad", "gone");
  byId("gateways-panel").hidden = gateways.length === 0;
  show(
    "gateways",
    ...gateways.map(({ gateway, live }) =>
      html("li", { "data-key": gateway }, nameOf(gateway), stateOf(live)),
    ),
    gateways_omitted > 0 && html("li", {}, `and ${whole(gateways_omitted)} more`),
  );
}
