// Figures as the text report writes them. What is not known reads "unknown", never 0.

export const UNKNOWN = "unknown";

/** A tie goes to the even digit, as in printf: 91.25 must read 91.2 here too. */
function fixed(value, decimals) {
  const digits = value * 10 ** decimals;
  const isTieAboveEven = Number.isInteger(value * 8) && digits % 2 === 0.5;
  return (isTieAboveEven ? Math.floor(digits) / 10 ** decimals : value).toFixed(decimals);
}

function scaled(value, base, units) {
  if (value == null) return UNKNOWN;
  let size = Math.abs(value);
  let unit = 0;
  for (; size >= base - 0.5 && unit < units.length - 1; unit++) size /= base;
  const decimals = !unit || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
  return `${value < 0 ? "-" : ""}${fixed(size, decimals)} ${units[unit]}`;
}

export function formatBytes(bytes) {
  return scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]);
}

export function formatDuration(ns) {
  const seconds = Math.floor(ns / 1e9);
  if (seconds < 120) return scaled(ns, 1000, ["ns", "µs", "ms", "s"]);
  const [parts, large, small] =
    seconds < 3600 ? [seconds, "min", "s"] : [Math.floor(seconds / 60), "h", "min"];
  return `${Math.floor(parts / 60)} ${large} ${String(parts % 60).padStart(2, "0")} ${small}`;
}

export function formatCount(count) {
  return count == null ? UNKNOWN : count.toLocaleString("en-US");
}

export function plural(count, one, many = `${one}s`) {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}

export function formatShare(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  return percent > 0 && percent < 0.5 ? "<1%" : `${Math.round(percent)}%`;
}

/** An observed figure's value, or null. */
export function known(figure) {
  return figure?.status === "available" ? figure.value : null;
}

/** An observed size: "about" one if it is estimated. */
export function formatFigure(figure) {
  return (figure.kind === "estimated" ? "about " : "") + formatBytes(known(figure));
}

/** What a pool hides, or what came before the trace, can only add to allocated bytes. */
export function formatAllocated(memory, figure) {
  const isLowerBound = memory.peak_may_be_higher && known(figure) != null;
  return isLowerBound ? `at least ${formatBytes(figure.value)}` : formatFigure(figure);
}

/** How an observed figure is known, or why it is not. */
export function provenance(figure) {
  return figure.reason ?? [figure.kind, figure.source].filter(Boolean).join(": ");
}

export function capitalize(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
