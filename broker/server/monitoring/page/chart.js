// Lines over the last minutes, with the elections, handovers and outages marked.
import { byId, show, svg } from "./dom.js";
import { compact } from "./format.js";
import { allEpisodes, allEvents } from "./history.js";

const SHORTEST_SPAN_MS = 30_000;
const [LEFT, RIGHT, TOP, BOTTOM] = [40, 14, 22, 22];
const LABEL_WIDTH = 96;

/**
 * @typedef {{tone: string, points: Placed<{value: number | null}>[]}} Line
 * @typedef {{x: (at: number) => number, y: (value: number) => number}} Scale
 */

/**
 * The least of 1, 2, 5, 10 and so on that is no less.
 * @param {number} value
 */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 5].find((step) => step * power >= value) ?? 10);
}

/**
 * From 0 up to `last`.
 * @type {(step: number, last: number) => number[]}
 */
const ticks = (step, last) =>
  Array.from({ length: Math.floor(last / step) + 1 }, (_, i) => i * step);

/** @param {Scale} scale */
function outages({ x, y }) {
  return allEpisodes()
    .filter(({ incident }) => incident === "no_leader")
    .map(({ at, duration_ms }) => {
      const [from, to] = [Math.max(LEFT, x(at)), x(at + duration_ms)];
      return (
        to > from &&
        svg("rect", { class: "bad", x: from, width: to - from, y: TOP, height: y(0) - TOP })
      );
    });
}

/** @param {Scale} scale */
function marks({ x, y }) {
  let labelled = Infinity;
  return allEvents()
    .sort((a, b) => b.at - a.at)
    .flatMap((event) => {
      const at = x(event.at);
      if (at < LEFT || event.event === "leader_lost") return [];
      const [tone, text] =
        event.event === "election"
          ? ["muted", `broker ${event.leader} leads`]
          : ["handover", "handover"];
      const line = svg("line", { class: `mark ${tone}`, x1: at, x2: at, y1: TOP - 6, y2: y(0) });
      if (labelled - at < LABEL_WIDTH || at < LABEL_WIDTH) return [line];
      labelled = at;
      return [line, svg("text", { class: tone, x: at, y: 11, "text-anchor": "end" }, text)];
    });
}

/**
 * It breaks where there is no value.
 * @type {(line: Line, scale: Scale) => Child}
 */
function path({ tone, points }, { x, y }) {
  const steps = points.map(({ at, value }, i) => {
    const verb = i > 0 && points[i - 1].value !== null ? "L" : "M";
    return value === null ? "" : `${verb}${x(at).toFixed(1)} ${y(value).toFixed(1)}`;
  });
  return svg("path", { class: tone, d: steps.join("") });
}

/** @param {Line[]} lines The first is drawn on top. */
export function drawChart(lines) {
  const { width, height } = byId("chart").getBoundingClientRect();
  const [now, across] = [performance.now(), width - LEFT - RIGHT];
  const span = Math.max(SHORTEST_SPAN_MS, now - (lines[0].points[0]?.at ?? now));
  const peak = Math.max(4, ...lines.flatMap(({ points }) => points.map(({ value }) => value ?? 0)));
  const step = roundUp(peak / 4);
  const top = Math.ceil(peak / step) * step;
  /** @type {Scale} */
  const scale = {
    x: (at) => LEFT + across * (1 - (now - at) / span),
    y: (value) => height - BOTTOM - (value / top) * (height - TOP - BOTTOM),
  };
  const levels = ticks(step, top).flatMap((value) => [
    svg("line", { x1: LEFT, x2: LEFT + across, y1: scale.y(value), y2: scale.y(value) }),
    svg("text", { x: LEFT - 6, y: scale.y(value) + 4, "text-anchor": "end" }, compact(value)),
  ]);
  const times = ticks(roundUp(span / Math.max(2, Math.min(7, across / 70))), span).map((ago) =>
    svg(
      "text",
      { x: scale.x(now - ago), y: height - 4, "text-anchor": "middle" },
      ago ? `−${ago / 1000} s` : "now",
    ),
  );
  show(
    "chart",
    ...outages(scale),
    ...levels,
    ...times,
    ...marks(scale),
    ...lines.map((line) => path(line, scale)).reverse(),
  );
}
