// Starts the page, and says when what is drawn.
import { get, hasToken, setToken, sleep } from "./api.js";
import { drawBrokers } from "./brokers.js";
import { POLL_MS, allBrokers, begin, bestInformed, dismissRemoved, home } from "./cluster.js";
import { byId, show } from "./dom.js";
import { drawHealth } from "./health.js";
import { forgetOldPaces } from "./pace.js";
import { place, placeWith } from "./place.js";
import { drawReaders } from "./readers.js";
import { drawGateways, drawGroups } from "./services.js";
import { drawTimeline } from "./timeline.js";
import { openTopic, refreshTopic } from "./topic.js";
import { refreshTopics } from "./topics.js";
import { drawTraffic, sampleTraffic } from "./traffic.js";

const TOPICS_POLL_MS = 1000;

const search = /** @type {HTMLInputElement} */ (byId("search"));
const token = /** @type {HTMLInputElement} */ (byId("token"));

function draw() {
  const source = bestInformed();
  byId("login").hidden = !allBrokers().some(
    ({ id, outcome }) => id === home.id && outcome === "locked",
  );
  drawHealth(source);
  if (byId("overview").hidden) return;
  drawBrokers(source);
  drawTraffic(source);
  drawReaders(source);
  drawGroups(source.status);
  drawGateways(source);
  drawTimeline(source.status);
}

function tick() {
  dismissRemoved();
  forgetOldPaces();
  sampleTraffic(bestInformed());
  draw();
}

function refresh() {
  const topic = place().get("topic");
  return topic ? refreshTopic(topic) : refreshTopics();
}

function navigate() {
  const topic = place().get("topic");
  byId("overview").hidden = Boolean(topic);
  byId("topic-view").hidden = !topic;
  byId("back").setAttribute("href", placeWith({ topic: "" }));
  search.value = place().get("search") ?? "";
  if (topic) {
    openTopic(topic);
    byId("topic-name").focus();
    scrollTo(0, 0);
  }
  draw();
  refresh();
}

/** @returns {Promise<Status>} */
async function firstStatus() {
  for (;;) {
    /** @type {Reply<Status>} */
    const reply = await get("", "status", {});
    if (reply.outcome === "answered") return reply.body;
    byId("login").hidden = reply.outcome !== "locked";
    show(
      "headline",
      reply.outcome !== "locked"
        ? "This broker does not answer"
        : hasToken()
          ? "That is not this broker's token"
          : "This broker needs a token",
    );
    await sleep(POLL_MS);
  }
}

async function main() {
  byId("login").addEventListener("submit", (event) => {
    event.preventDefault();
    setToken(token.value.trim());
    token.value = "";
  });
  begin(await firstStatus());
  await sleep(POLL_MS / 5); // Each drawing then comes just after a round of answers.
  search.addEventListener("input", () => {
    history.replaceState(null, "", placeWith({ search: search.value, page: "" }));
    refresh();
  });
  addEventListener("hashchange", navigate);
  navigate();
  setInterval(tick, POLL_MS);
  for (;;) {
    await sleep(TOPICS_POLL_MS);
    if (!document.hidden) await refresh();
  }
}

main();
