// The list of topics. A broker searches and sorts them, and sends one page.
import { ask, bestInformed } from "./cluster.js";
import { html, show } from "./dom.js";
import { perSecond, size, whole } from "./format.js";
import { place, placeWith } from "./place.js";
import { chip, nameOf, note, quiet, table, topicLink } from "./widgets.js";

const PAGE_ROWS = 25;

// Numbers are first sorted with the largest on top.
const COLUMNS = [
  { title: "Topic", sort: "name" },
  { title: "Owner", sort: "owner" },
  { title: "Standbys", sort: "-publishers" },
  { title: "A second", sort: "-rate", isNumber: true },
  { title: "Messages kept", sort: "-messages", isNumber: true },
  { title: "Size", sort: "-bytes", isNumber: true },
];

function wantedQuery() {
  const page = Math.max(1, Number.parseInt(place().get("page") ?? "") || 1);
  return {
    search: place().get("search") ?? "",
    sort: place().get("sort") ?? "name",
    offset: String((page - 1) * PAGE_ROWS),
    limit: String(PAGE_ROWS),
  };
}

/** @type {(column: typeof COLUMNS[0], current: string) => Column} */
function sortable({ title, sort, isNumber }, current) {
  const isCurrent = current.replace("-", "") === sort.replace("-", "");
  const reversed = sort.startsWith("-") ? sort.slice(1) : `-${sort}`;
  const href = placeWith({ sort: current === sort ? reversed : sort, page: "" });
  const order = !isCurrent ? undefined : current.startsWith("-") ? "descending" : "ascending";
  return { title: html("a", { href }, title), label: title, isNumber, order };
}

/** @param {TopicRow} row @returns {Row} */
function topicRow({ topic, owner, standby, publishers, shared, relayed, rate, messages, bytes }) {
  const standbys =
    standby === null
      ? [quiet("–")]
      : [
          chip("plain", nameOf(standby)),
          publishers > 2 && quiet(` and ${whole(publishers - 2)} more`),
        ];
  return {
    key: topic,
    cells: [
      [topicLink(topic), relayed && chip("relay", "relayed")],
      shared
        ? `shared by ${whole(publishers)}`
        : owner === null
          ? quiet("nobody")
          : chip("good", nameOf(owner)),
      standbys,
      perSecond(rate),
      whole(messages),
      size(bytes),
    ],
  };
}

/** @type {(found: TopicPage, offset: number) => string} */
function summary({ total, matched, topics }, offset) {
  if (total === 0) return "None yet. Try: tanist pub sports Lakers";
  if (matched === 0) return `None of the ${whole(total)} topics matches.`;
  if (topics.length === 0) return `There are only ${whole(matched)}.`;
  const range = `${whole(offset + 1)} to ${whole(offset + topics.length)} of ${whole(matched)}`;
  return matched === total ? range : `${range} that match, among ${whole(total)}`;
}

/** @type {(found: TopicPage, offset: number) => Child} */
function pager(found, offset) {
  const [page, pages] = [offset / PAGE_ROWS + 1, Math.ceil(found.matched / PAGE_ROWS)];
  const link = (/** @type {string} */ text, /** @type {number} */ to) =>
    html("a", { href: placeWith({ page: String(to) }), "data-key": text }, text);
  return html(
    "nav",
    { "aria-label": "Pages of topics" },
    quiet(summary(found, offset)),
    page > 1 && link("Previous", Math.min(page - 1, pages)),
    page < pages && link("Next", page + 1),
  );
}

export async function refreshTopics() {
  const query = wantedQuery();
  /** @type {Reply<TopicPage>} */
  const reply = await ask(bestInformed(), "topics", query);
  if (JSON.stringify(query) !== JSON.stringify(wantedQuery())) return;
  if (reply.outcome === "refused") show("topics", note(reply.reason));
  if (reply.outcome !== "answered") return;
  show(
    "topics",
    table(
      COLUMNS.map((column) => sortable(column, query.sort)),
      reply.body.topics.map(topicRow),
    ),
    pager(reply.body, Number(query.offset)),
  );
}
