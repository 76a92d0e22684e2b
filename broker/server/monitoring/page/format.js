// Numbers, sizes and times as text.

export const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
export const compact = new Intl.NumberFormat("en", { notation: "compact" }).format;

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number | null | undefined} rate */
export const perSecond = (rate) => (typeof rate === "number" ? whole(rate) : "–");

/**
 * Rounded down, so that only what is full says 100%.
 * @param {number} part
 */
export const percent = (part) => `${Math.floor(part * 100 + 1e-6)}%`;

/** @param {number[]} ids */
export const brokersNamed = (ids) =>
  ids.length === 1
    ? `Broker ${ids[0]}`
    : `Brokers ${ids.slice(0, -1).join(", ")} and ${ids[ids.length - 1]}`;

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  const amount = Number((bytes / 1024 ** power).toFixed(power > 0 ? 1 : 0));
  return `${amount} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} ms */
export function duration(ms) {
  /** @type {[number, string][]} */
  const units = [
    [86_400_000, "days"],
    [3_600_000, "h"],
    [60_000, "min"],
  ];
  const [unit, name] =
    units.find(([length]) => ms >= 2 * length) ?? (ms < 1000 ? [1, "ms"] : [1000, "s"]);
  return `${Number((ms / unit).toFixed(ms < 10 * unit ? 1 : 0))} ${name}`;
}

const day = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short" }).format;
const timeOfDay = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" }).format;

/**
 * With its date, unless that is the date of `now`.
 * @type {(ms: number, now: number) => string}
 */
export const clock = (ms, now) => (day(ms) === day(now) ? "" : `${day(ms)} `) + timeOfDay(ms);
