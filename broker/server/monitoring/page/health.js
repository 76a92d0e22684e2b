// The headline and the warnings. The brokers decide what is wrong with the cluster, and the page
// adds only that it cannot read them.
import { allBrokers, answers, home } from "./cluster.js";
import { byId, html, show } from "./dom.js";
import { brokersNamed, duration } from "./format.js";
import { term } from "./widgets.js";

const TONES = { notice: "plain", warning: "warn", critical: "bad" };

/** @param {HeardBroker} last The last broker that answered. @returns {Warning} */
function explainSilence(last) {
  const running = allBrokers().filter(
    ({ outcome }) => outcome === "foreign" || outcome === "locked",
  );
  const risk = `What is shown here is ${duration(performance.now() - last.heardAt)} old.`;
  if (running.length === 0) {
    const remedy = "See whether the brokers run, and whether this browser can reach their --http.";
    return { severity: "critical", code: "silence", problem: "No broker answers", risk, remedy };
  }
  if (running.some(({ id, outcome }) => id === home.id && outcome === "locked")) {
    const problem = "The brokers need a token";
    return { severity: "warning", code: "locked", problem, risk, remedy: "Enter it on this page." };
  }
  const problem = `${brokersNamed(running.map(({ id }) => id))} may not be read from this page`;
  const remedy = "Follow the link to a running broker's own page, below.";
  return { severity: "warning", code: "foreign", problem, risk, remedy };
}

/**
 * Only a follower knows how its own readers fare.
 * @param {HeardBroker} source
 */
function allWarnings(source) {
  const ofReaders = allBrokers()
    .filter(answers)
    .filter((broker) => broker !== source)
    .flatMap(({ status }) => status.warnings.filter(({ code }) => code.startsWith("subscriber_")));
  const rank = (/** @type {Warning} */ one) => Object.keys(TONES).indexOf(one.severity);
  return [...source.status.warnings, ...ofReaders].sort((a, b) => rank(b) - rank(a));
}

/** @type {(source: HeardBroker, worst: Warning | undefined) => [string, string]} */
function headlineOf({ id, status: { reason, leader } }, worst) {
  if (worst && worst.severity !== "notice") return [TONES[worst.severity], worst.problem];
  if (reason !== null) return ["warn", `Broker ${id} is not ready: ${reason}`];
  return leader === id
    ? ["good", "All is well"]
    : ["plain", `All is well, as far as broker ${id} knows`];
}

/** @type {(warning: Warning, isHeadline: boolean) => Child} */
const warningItem = ({ severity, code, problem, risk, remedy }, isHeadline) =>
  html(
    "li",
    { class: TONES[severity], "data-key": `${code} ${isHeadline}`, "data-code": code },
    !isHeadline && html("p", { class: "problem" }, problem),
    html(
      "p",
      {},
      html("span", { class: "label" }, "At risk"),
      html("span", { class: "risk" }, risk),
    ),
    html(
      "p",
      {},
      html("span", { class: "label" }, "To do"),
      html("span", { class: "remedy" }, remedy),
    ),
  );

/** @param {HeardBroker} source */
function describeSource(source) {
  const { id, leader } = source.status;
  if (!answers(source)) return `Last heard from broker ${id}`;
  if (!allBrokers().some((broker) => broker.id === home.id && answers(broker))) {
    return `Broker ${home.id} served this page and is silent; now from broker ${id}`;
  }
  return leader === null || leader === id
    ? `From broker ${id}`
    : `From broker ${id}, which knows less than the leader`;
}

/** @param {HeardBroker} source */
export function drawHealth(source) {
  const { leader, epoch, level } = source.status;
  const isHeard = answers(source);
  const warnings = isHeard ? allWarnings(source) : [explainSilence(source)];
  const [tone, text] = headlineOf(source, warnings[0]);
  byId("health").className = tone;
  // With a key, so that even a selection cannot keep an old one.
  show("headline", html("span", { "data-key": text.replace(/\d/g, "") }, text));
  show(
    "warnings",
    ...warnings.map((warning, i) => warningItem(warning, i === 0 && warning.problem === text)),
  );
  document.title = `Tanist: ${text}`;
  document.body.classList.toggle("stale", !isHeard);

  show(
    "leadership",
    ...(leader === null || !isHeard ? [] : [`Broker ${leader} leads `, term("epoch"), ` ${epoch}`]),
  );
  show("level", ...(level === null ? [] : [term("level", "Level"), ` ${level}`]));
  show("source", describeSource(source));
}
