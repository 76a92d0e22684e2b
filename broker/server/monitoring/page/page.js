// Asks every broker for /status, and draws from the best informed, so no one broker is needed.
// Clients choose the names shown here: they enter the document only as text nodes.
// The page's own times are performance.now(), which no setting of a clock moves.
"use strict";

const POLL_MS = 500;
const TIMEOUT_MS = 2000;
const FRESH_MS = 1200; // An older answer says nothing about now.
const SHORTEST_CHART_MS = 30_000;
const LONGEST_CHART_MS = 300_000;
const MAX_EVENTS = 200;
const STATUS_VERSION = 1;

const SERIES = [
  { total: "committed_messages", label: "committed", tone: "good" },
  { total: "delivered_messages", label: "delivered", tone: "plain" },
  { total: "standby_messages", label: "refused from standbys", tone: "warn" },
];
const ROLE_TONES = { leader: "good", follower: "plain", learner: "plain", down: "bad" };

const brokers = new Map(); // By id: {id, http, endpoint, status, before, heardAt, isMember}.
const events = new Map(); // By a key that is the same on every broker.
const samples = [];
let home = null; // The first status of the broker that served the page.

// Gathering

async function fetchStatus(url) {
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    const status = await response.json();
    return status.version === STATUS_VERSION ? status : null;
  } catch {
    return null;
  }
}

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function follow(broker) {
  while (brokers.get(broker.id) === broker) {
    const pause = sleep(POLL_MS);
    const url = broker.id === home.id ? "status" : broker.http && `${broker.http}/status`;
    const status = url && (await fetchStatus(url));
    // Another machine's loopback address leads to some other broker, or to none.
    if (status?.id === broker.id && isOurs(status)) take(broker, status);
    await pause;
  }
}

function isOurs(status) {
  home.cluster ??= status.cluster;
  if (status.cluster === null || status.cluster === home.cluster) return true;
  if (status.id === home.id) location.reload(); // A new cluster has taken the address.
  return false;
}

function take(broker, status) {
  // No rate is taken across a step of the broker's clock.
  const step = status.time_ms - broker.status?.time_ms - (performance.now() - broker.heardAt);
  broker.before = isFresh(broker) && Math.abs(step) < FRESH_MS ? broker.status : null;
  broker.status = status;
  broker.heardAt = performance.now();
  status.brokers.forEach(meet);
  status.events.forEach((event) => note(event, status));
}

function meet({ id, http, endpoint }) {
  const isNew = !brokers.has(id);
  if (isNew) brokers.set(id, { id });
  const broker = brokers.get(id);
  broker.http = http ?? broker.http;
  broker.endpoint = endpoint ?? broker.endpoint;
  if (isNew) follow(broker);
}

// The page's own broker is still asked, since a new cluster may take its address.
function dismissRemoved(source) {
  if (!isFresh(source) || source.status.leader === null) return;
  for (const broker of brokers.values()) {
    broker.isMember = source.status.brokers.some(({ id }) => id === broker.id);
    if (!broker.isMember && broker.id !== home.id) brokers.delete(broker.id);
  }
}

// Each broker tells when it learnt of an event. The first to know is nearest the truth.
function note(event, status) {
  const key = `${event.event} ${event.entry ?? event.epoch}`;
  const known = events.get(key);
  if (known && known.time_ms <= event.time_ms) {
    known.leaderless_ms ??= event.leaderless_ms;
    return;
  }
  const localTime = event.time_ms + performance.now() - status.time_ms; // Their clocks may differ.
  const leaderless_ms = event.leaderless_ms ?? known?.leaderless_ms;
  events.set(key, { ...event, key, localTime, leaderless_ms });
  if (events.size > MAX_EVENTS) events.delete(newestFirst([...events.values()]).at(-1).key);
}

// The brokers' times are the finer, but they may have been stepped between two events.
function timeBetween(a, b) {
  const local = b.localTime - a.localTime;
  return Math.abs(local) > TIMEOUT_MS ? local : b.time_ms - a.time_ms;
}

const newestFirst = (list) => list.sort((a, b) => timeBetween(a, b) || rank(b) - rank(a));
const rank = (event) => event.entry ?? event.epoch + (event.event === "leader_lost" ? 0.5 : 0);
const isFresh = (broker) => performance.now() - broker.heardAt < FRESH_MS;

// The one that knows most, of those that answer; if none does, of those that did.
function bestInformed(answers = isFresh) {
  const heard = [...brokers.values()].filter((broker) => broker.status);
  const merit = ({ status }) => [status.epoch, status.role === "leader", status.applied];
  const better = (a, b) => merit(b).map((value, i) => value - merit(a)[i]).find(Boolean) ?? 0;
  return heard.filter(answers).sort(better)[0] ?? heard.sort((a, b) => b.heardAt - a.heardAt)[0];
}

// Null if it cannot be told: the broker is silent, or has started again.
function rate(broker, read) {
  if (!isFresh(broker) || !broker.before) return null;
  const seconds = (broker.status.time_ms - broker.before.time_ms) / 1000;
  const gain = read(broker.status) - read(broker.before);
  return seconds > 0 && gain >= 0 ? gain / seconds : null;
}

// Only from a new answer, or a leader that has just frozen would hide the pause that it causes.
function sample() {
  const isNew = (broker) => isFresh(broker) && broker.heardAt > (samples.at(-1)?.at ?? 0);
  const source = bestInformed(isNew);
  if (isFresh(source) && !isNew(source)) return;
  const hasLed = source.status.role === "leader" && source.before?.role === "leader";
  const rates = SERIES.map(({ total }) => {
    const isCounted = hasLed || total === "committed_messages"; // The rest, only by a leader.
    return isCounted ? rate(source, (status) => status.totals[total]) : null;
  });
  samples.push({ at: performance.now(), rates });
  while (samples[0].at < performance.now() - LONGEST_CHART_MS) samples.shift();
}

// Drawing

const isShown = (child) => child || child === 0;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter(isShown));
  return node;
}

const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const byId = (id) => document.getElementById(id);

// Isolated, so that a name in a right-to-left script cannot reorder the words around it.
const nameOf = (text) => html("bdi", {}, text);

// What has not changed stays, so that it can be selected and clicked.
function show(id, ...children) {
  const parent = byId(id);
  const wanted = [...fill(document.createDocumentFragment(), {}, children).childNodes];
  wanted.forEach((node, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(node);
    else if (!old.isEqualNode(node)) old.replaceWith(node);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
const compact = new Intl.NumberFormat("en", { notation: "compact" }).format;
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const perSecond = (value) => (value === null ? "–" : whole(value));
const clock = new Intl.DateTimeFormat("en-GB", {
  hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3,
}).format;

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${+(bytes / 1024 ** power).toFixed(1)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

function drawHeadline(source) {
  const { id, leader, epoch, reason, role, level } = source.status;
  let [tone, text] = ["good", `Broker ${leader} leads epoch ${epoch}`];
  if (leader === null) [tone, text] = role === "starting" ? ["warn", reason] : ["bad", "No leader"];
  if (!isFresh(source)) [tone, text] = ["bad", "No broker answers"];
  byId("headline").className = tone;
  show("headline", text);
  show("level", leader !== null && `Level ${level ?? 1}`); // Tanist 0.1 does not say.
  document.title = `Tanist: ${text}`;
  document.querySelector("main").classList.toggle("stale", !isFresh(source));

  const isHomeSilent = !isFresh(brokers.get(home.id));
  show("source", !isFresh(source) ? `Last heard from broker ${id} at ${clock(source.heardAt)}`
    : isHomeSilent ? `Broker ${home.id} served this page and is silent; now from broker ${id}`
    : `From broker ${id}`);
}

// A broker speaks for itself. If the page cannot reach it, the leader may know more.
function describeBroker(broker, source) {
  const seen = isFresh(source) && source.status.brokers.find(({ id }) => id === broker.id);
  const lag = seen?.role && seen.role !== "leader" ? `${whole(seen.lag)} entries behind` : "";
  if (isFresh(broker)) {
    const { role, reason, clients, disk, zookeeper_connected } = broker.status;
    const troubles = [
      reason && `Not ready: ${reason}`,
      seen?.role === "down" && "The leader does not hear it",
      disk.full && "Its disk is full",
      disk.stalled && "Its disk has stalled",
      role !== "starting" && !zookeeper_connected && "It has lost ZooKeeper",
    ];
    const load = role === "leader" ? counted(clients, "client") : lag;
    const facts = [load, `${size(disk.used_bytes)} on disk`];
    return { role: seen?.role === "learner" ? "learner" : role, facts, troubles };
  }
  if (seen?.role && seen.role !== "down") {
    return { role: seen.role, facts: [lag, "as the leader sees it"], troubles: [] };
  }
  const silence = broker.heardAt && `Silent for ${whole((performance.now() - broker.heardAt) / 1000)} s`;
  const role = source.status.leader === broker.id && isFresh(source) ? "leader"
    : seen?.role ?? (silence ? "down" : "unknown");
  return { role, facts: [silence || "This page cannot reach it"], troubles: [] };
}

function drawBrokers(source) {
  const shown = [...brokers.values()].filter((broker) => broker.isMember !== false || isFresh(broker));
  show("brokers", ...shown.sort((a, b) => a.id - b.id).map((broker) => {
    const { role, facts, troubles } = describeBroker(broker, source);
    const title = `Broker ${broker.id}`;
    return html("article", { class: `broker ${ROLE_TONES[role] ?? "warn"}` },
      html("div", { class: "heading" },
        html("h2", {}, broker.http ? html("a", { href: broker.http }, title) : title),
        html("span", { class: "badge" }, role)),
      html("p", { class: "quiet" }, broker.endpoint),
      html("p", {}, facts.filter(Boolean).join(" · ")),
      ...troubles.filter(Boolean).map((text) => html("p", { class: "trouble" }, text)));
  }));
}

// The least of 1, 2, 5, 10 and so on that is no less.
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 5, 10].find((step) => step * power >= value);
}

function chartAxes({ x, y, span, step, now, left, right, height }) {
  const parts = [];
  for (let value = 0; y(value) >= 16; value += step) {
    parts.push(svg("line", { x1: left, x2: right, y1: y(value), y2: y(value) }),
      svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, compact(value)));
  }
  for (let ago = 0; ago <= span; ago += roundUp(span / 7)) {
    parts.push(svg("text", { x: x(now - ago), y: height - 3, "text-anchor": "middle" },
      ago ? `−${ago / 1000} s` : "now"));
  }
  return parts;
}

function chartMarks({ x, y, left }) {
  let labelAt = Infinity;
  return newestFirst([...events.values()]).flatMap((event) => {
    const at = x(event.localTime);
    if (at < left || event.event === "leader_lost") return [];
    const isElection = event.event === "election";
    const tone = isElection ? "bad" : "handover";
    const line = svg("line", { class: `mark ${tone}`, x1: at, x2: at, y1: 14, y2: y(0) });
    if (labelAt - at < 90) return [line];
    labelAt = at;
    return [line, svg("text", { class: tone, x: at, y: 10, "text-anchor": "end" },
      isElection ? `broker ${event.leader} leads` : "handover")];
  });
}

function drawTraffic(source) {
  const { width, height } = byId("chart").getBoundingClientRect();
  const [now, left, right] = [performance.now(), 48, width - 16];
  const span = Math.max(SHORTEST_CHART_MS, now - samples[0].at);
  const peak = Math.max(4, ...samples.flatMap(({ rates }) => rates));
  const step = roundUp(peak / 5);
  const x = (at) => right - ((now - at) / span) * (right - left);
  const y = (value) => height - 20 - (value / (Math.ceil(peak / step) * step)) * (height - 40);
  const frame = { x, y, span, step, now, left, right, height };

  const lines = SERIES.map(({ tone }, series) => {
    const d = samples.map(({ at, rates }, i) => {
      if (rates[series] === null) return "";
      const joins = i > 0 && samples[i - 1].rates[series] !== null;
      return `${joins ? "L" : "M"}${x(at).toFixed(1)} ${y(rates[series]).toFixed(1)}`;
    });
    return svg("path", { class: tone, d: d.join("") });
  });
  show("chart", ...chartAxes(frame), ...chartMarks(frame), ...lines.reverse());

  const bytes = rate(source, (status) => status.totals.committed_bytes);
  show("legend", ...SERIES.map(({ label, tone }, series) =>
    html("span", { class: tone }, html("b", {}, perSecond(samples.at(-1).rates[series])), label)),
  bytes !== null && html("span", { class: "quiet" }, `${size(Math.round(bytes))}/s in`));
}

function drawSubscribers({ status }) {
  if (status.role !== "leader") return show("subscribers", "Only a leader knows its subscribers.");
  const slowest = status.slowest_subscription;
  const count = counted(status.subscriptions, "subscription");
  if (!slowest) return show("subscribers", `${count}, with nothing waiting to be sent.`);
  show("subscribers", `${count}. The slowest, `, nameOf(slowest.client ?? "a client"), " on ",
    nameOf(slowest.pattern), `, is ${counted(slowest.lag, "message")} behind.`);
}

function chip({ publisher, strength, live, owns }) {
  const kind = owns ? "good" : live ? "plain" : "quiet suspended";
  const title = owns ? "gets through" : live ? "stands by" : "suspended";
  return html("span", { class: `chip ${kind}`, title }, nameOf(publisher),
    html("small", { title: "strength" }, strength));
}

function topicRow(topic, source) {
  const owners = topic.claims.filter(({ owns }) => owns);
  if (topic.owner && !owners.length) owners.push({ publisher: topic.owner, owns: true });
  const more = topic.claims_omitted > 0 &&
    html("span", { class: "quiet" }, `and ${whole(topic.claims_omitted)} more`);
  const end = (status) =>
    status.topics.find((each) => each.topic === topic.topic)?.next_offset;
  return html("tr", {},
    html("td", {}, nameOf(topic.topic)),
    html("td", {}, ...owners.map(chip), topic.shared && more,
      html("span", { class: "quiet" }, topic.shared ? " shared" : !owners.length && "nobody")),
    html("td", {}, ...topic.claims.filter(({ owns }) => !owns).map(chip), !topic.shared && more),
    html("td", { class: "number" }, perSecond(rate(source, end))),
    html("td", { class: "number" }, whole(topic.next_offset)));
}

function drawTopics(source) {
  const { topics, topics_omitted } = source.status;
  show("topics", ...topics.map((topic) => topicRow(topic, source)));
  show("topics-note", topics.length === 0 && "None yet. Try: tanist pub sports Lakers",
    topics_omitted > 0 && `Showing ${topics.length} of ${whole(topics.length + topics_omitted)}: ` +
      "those that last changed hands, and the first by name. “tanist topics” lists all.");
}

function tell(event) {
  if (event.event === "leader_lost") return ["warn", `Broker ${event.leader} no longer leads`];
  if (event.event === "election") {
    const took = event.leaderless_ms;
    const gap = Number.isFinite(took) && `, elected in ${whole(took)} ms`;
    return ["bad", html("b", {}, `Broker ${event.leader} leads epoch ${event.epoch}`), gap];
  }
  const who = (name) => (name === null ? "nobody" : nameOf(name));
  return ["handover", html("b", {}, nameOf(event.topic)), ": ", who(event.previous), " → ",
    who(event.owner),
    html("div", { class: "quiet" }, `${event.reason}, at offset ${whole(event.offset)}`)];
}

function drawTimeline(source) {
  // A leader that was given up on, and still leads, was only late.
  const { epoch, leader } = source.status;
  const stands = (event) => event.event !== "leader_lost" || event.epoch < epoch || leader === null;
  show("timeline", ...newestFirst([...events.values()].filter(stands)).map((event) => {
    const [tone, ...words] = tell(event);
    const title = new Date(event.time_ms).toString();
    return html("li", { class: tone }, html("time", { title }, clock(event.time_ms)),
      html("div", {}, ...words));
  }));
}

function draw() {
  sample();
  const source = bestInformed();
  dismissRemoved(source);
  drawHeadline(source);
  drawBrokers(source);
  drawTraffic(source);
  drawSubscribers(source);
  drawTopics(source);
  drawTimeline(source);
}

async function main() {
  while (!(home = await fetchStatus("status"))) await sleep(POLL_MS);
  home.brokers.forEach(meet);
  take(brokers.get(home.id), home);
  await sleep(POLL_MS / 5); // Each drawing then comes just after a round of answers.
  draw();
  setInterval(draw, POLL_MS);
}

main();
