// The colours are style.css's, where each theme has its own.

import { state } from "./state.js";

/** How many sites get a colour of their own. More could not be told apart. */
export const SERIES_COLORS = 8;

const colorCache = new Map();

/** A custom property's value, for a canvas: "text", "muted", "grid", "card", "accent", ... */
export function color(name) {
  const key = `${state.theme} ${name}`;
  if (!colorCache.has(key)) {
    const style = getComputedStyle(document.documentElement);
    colorCache.set(key, style.getPropertyValue(`--${name}`).trim());
  }
  return colorCache.get(key);
}

/** The name of the colour of the site with this rank; all the lesser ones share one. */
export function seriesName(rank) {
  return rank >= 0 && rank < SERIES_COLORS ? `series-${rank}` : "other";
}

/** Black or white, whichever is easier to read on a "#rrggbb". */
export function inkOn(background) {
  const [r, g, b] = [1, 3, 5].map(
    (at) => (Number.parseInt(background.slice(at, at + 2), 16) / 255) ** 2.2,
  );
  return 0.2126 * r + 0.7152 * g + 0.0722 * b > 0.18 ? "#000000" : "#ffffff";
}
