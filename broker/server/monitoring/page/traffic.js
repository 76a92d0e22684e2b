// Samples the rates of messages, and draws them.
import { drawChart } from "./chart.js";
import { allBrokers, answers, isPrompt } from "./cluster.js";
import { html, show } from "./dom.js";
import { perSecond, size } from "./format.js";
import { quiet } from "./widgets.js";

const KEPT_MS = 300_000;

// Every broker counts what is committed, and each of the others only where it happens.
const SERIES = [
  { total: "committed_messages", label: "committed", tone: "good", isSummed: false, isRare: false },
  { total: "delivered_messages", label: "delivered", tone: "plain", isSummed: true, isRare: false },
  { total: "relayed_messages", label: "relayed", tone: "relay", isSummed: true, isRare: true },
  {
    total: "standby_messages",
    label: "refused from standbys",
    tone: "warn",
    isSummed: true,
    isRare: true,
  },
];

/** @type {Placed<{rates: (number | null)[]}>[]} */
const samples = [];

/** @type {Broker[]} Those that the last sample was summed over. */
let rated = [];

/**
 * Only from a new answer, or a broker that has frozen would seem to go on.
 * @param {HeardBroker} source
 */
export function sampleTraffic(source) {
  const at = performance.now();
  const rates = answers(source) ? source.rates : undefined;
  if (rates && source.heardAt <= (samples.at(-1)?.at ?? 0)) return;
  if (!rates && samples.length === 0) return;
  const before = rated;
  rated = allBrokers().filter((broker) => isPrompt(broker) && broker.rates);
  // What a broker did just before it fell silent is not known, so a sum would show a false dip.
  const isWhole = before.every((broker) => rated.includes(broker));
  const sum = (/** @type {string} */ total) =>
    isWhole ? rated.reduce((all, broker) => all + (broker.rates?.[total] ?? 0), 0) : null;
  samples.push({
    at,
    rates: SERIES.map(({ total, isSummed }) =>
      !rates ? null : isSummed ? sum(total) : rates[total],
    ),
  });
  while (samples[0].at < at - KEPT_MS) samples.shift();
}

/** @param {HeardBroker} source */
export function drawTraffic(source) {
  const lines = SERIES.map((series, i) => ({
    ...series,
    points: samples.map(({ at, rates }) => ({ at, value: rates[i] })),
  })).filter(({ isRare, points }) => !isRare || points.some(({ value }) => value));
  drawChart(lines);
  const bytes = answers(source) ? source.rates?.committed_bytes : undefined;
  show(
    "legend",
    ...lines.map(({ label, tone, points }) =>
      html(
        "span",
        { class: tone, "data-key": label },
        html("b", {}, perSecond(points.at(-1)?.value)),
        label,
      ),
    ),
    bytes !== undefined && quiet(`${size(bytes)}/s in`),
  );
}
