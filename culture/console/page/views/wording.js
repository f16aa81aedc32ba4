// Times and numbers, as people read them.

const CLOCK = new Intl.DateTimeFormat([], { timeStyle: "short" });
const DAY = new Intl.DateTimeFormat([], { weekday: "long", day: "numeric", month: "long" });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** @param {number | Date} time */
export const clock = (time) => CLOCK.format(time);
/** @param {number | Date} time */
export const midnight = (time) => new Date(time).setHours(0, 0, 0, 0);
/** @param {number} number */
export const compact = (number) => COMPACT.format(number);
/** @param {number} cost */
export const dollars = (cost) => (cost && cost < 0.01 ? "<$0.01" : `$${cost.toFixed(2)}`);
/** @type {(count: number, one: string, many?: string) => string} */
export const counted = (count, one, many = `${one}s`) => `${count} ${count === 1 ? one : many}`;
/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {number | Date} time */
export function day(time) {
  const daysAgo = Math.round((midnight(Date.now()) - midnight(time)) / 86400_000);
  return ["Today", "Yesterday"][daysAgo] ?? DAY.format(time);
}

/** @param {number} size */
export function bytes(size) {
  if (size < 1024) return `${size} B`;
  const [amount, unit] = size < 1023.5 * 1024 ? [size / 1024, "KiB"] : [size / 2 ** 20, "MiB"];
  return `${Number(amount.toFixed(amount < 10 ? 1 : 0))} ${unit}`;
}

/** @param {number} seconds */
export const duration = (seconds) =>
  seconds < 120 ? `${Math.round(seconds)} s` : `${Math.round(seconds / 60)} min`;

/** @param {number} since */
export function elapsed(since) {
  const minutes = Math.floor((Date.now() - since) / 60_000);
  if (minutes < 1) return "under a minute";
  return minutes < 120 ? `${minutes} min` : `${Math.floor(minutes / 60)} h`;
}
