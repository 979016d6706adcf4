// The time axis that the chart and the lanes share: its scale, its ticks, and how it is moved.

import { clamp } from "./canvas.js";
import { hasHistory } from "./data.js";
import { hideTooltip } from "./dom.js";
import { formatCount } from "./format.js";
import { state, update } from "./state.js";

/** The room left of the plot, for the sizes. */
export const GUTTER = 58;
const SHORTEST_SPAN = 10;
const DRAG_PIXELS = 5;

/** From the first allocation or work to the end, with a margin so that both can be seen. */
export function wholeSpan() {
  const { process, memory } = state;

  const lanes = process.lanes.filter((lane) => lane.kind !== "range" || !hasHistory(memory));
  const starts = [memory?.columns, ...lanes].map((some) => some?.start_ns[0] ?? Infinity);
  const first = Math.min(process.end_ns, ...starts);
  const margin = Math.max((process.end_ns - first) / 100, 1);
  return { from: Math.max(0, first - margin), to: process.end_ns + margin };
}

export function shownSpan() {
  return state.zoom ?? wholeSpan();
}

export function timeScale(width) {
  const { from, to } = shownSpan();
  const pixelsPerNs = (width - GUTTER) / (to - from);
  return {
    from,
    to,
    x: (time) => GUTTER + (time - from) * pixelsPerNs,
    time: (x) => from + (x - GUTTER) / pixelsPerNs,
  };
}

export function zoomTo(from, to) {
  const whole = wholeSpan();
  const length = Math.max(to - from, SHORTEST_SPAN);
  const start = clamp((from + to - length) / 2, whole.from, whole.to - length);
  update({ zoom: length < whole.to - whole.from ? { from: start, to: start + length } : null });
}

/** `about` stays where it is: the picked moment if that is in sight, and else the middle. */
export function zoomBy(factor, about = state.moment?.timeNs) {
  const { from, to } = shownSpan();
  const fixed = about != null && about >= from && about <= to ? about : (from + to) / 2;
  zoomTo(fixed - (fixed - from) / factor, fixed + (to - fixed) / factor);
}

/** By this part of what is shown. */
export function panBy(fraction) {
  if (!state.zoom) return;
  const { from, to } = state.zoom;
  zoomTo(from + fraction * (to - from), to + fraction * (to - from));
}

export function reveal(time) {
  const { from, to } = shownSpan();
  if (time != null && (time < from || time > to)) panBy((time - from) / (to - from) - 0.5);
}

/** The least of 1, 2, 5, 10, ... that is `least` or more. */
export function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return power * [1, 2, 5, 10].find((factor) => power * factor >= least);
}

/** [{time, text}], with as many digits as it takes to tell neighbours apart. */
export function timeTicks({ from, to }, width) {
  const units = [
    [3600e9, "h", 5],
    [60e9, "min", 5],
    [1e9, "s", 1],
    [1e6, "ms", 1],
    [1e3, "µs", 1],
    [1, "ns", 0],
  ];
  const digits = Math.max(0, Math.log10(to / (to - from)));
  const least = ((to - from) * (70 + 8 * digits)) / (width - GUTTER);
  const hasTimes = state.process.has_times;
  const [size, unit] = hasTimes
    ? units.find(([ns, , many]) => to >= ns * many && (ns <= 1e9 || least > ns / 2))
    : [1];
  const step = size > 1e9 ? size * roundStep(least / size) : roundStep(least);
  const decimals = Math.max(0, Math.ceil(Math.log10(size / step) - 1e-9));
  const ticks = [];
  for (let n = Math.ceil(from / step); n * step <= to && ticks.length < 100; n++) {
    const time = n * step;
    const text = hasTimes ? `${(time / size).toFixed(decimals)} ${unit}` : `#${formatCount(time)}`;
    ticks.push({ time, text });
  }
  return ticks;
}

function followWheel(surface, event) {
  const pixels = event.deltaMode ? 30 : 1;
  const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
  if (event.ctrlKey || event.metaKey) {
    const about = timeScale(surface.width).time(surface.point(event).x);
    zoomBy(Math.exp(clamp((-event.deltaY * pixels) / 100, -0.5, 0.5)), about);
  } else if (state.zoom && (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY))) {
    panBy((sideways * pixels) / surface.width);
  } else {
    return; // A plain wheel scrolls the page.
  }
  event.preventDefault();
  hideTooltip();
}

/**
 * A mouse drags out a span to zoom to; fingers pan and pinch. What is neither goes to
 * `hover(point, event)` and `pick(point, event)`.
 */
export function steerAxis(surface, { hover, pick }) {
  const { canvas } = surface;
  const held = new Map();
  let startX = 0;
  let hasMoved = false;
  const timeAt = (x) => timeScale(surface.width).time(clamp(x, GUTTER, surface.width));

  const drag = (event, x) => {
    const before = held.get(event.pointerId);
    const other = [...held].find(([id]) => id !== event.pointerId)?.[1];
    held.set(event.pointerId, x);
    hideTooltip();
    if (other != null) {
      const gap = (at) => Math.max(Math.abs(at - other), 20);
      zoomBy(gap(x) / gap(before), timeAt(other));
    } else if (event.pointerType === "touch" || event.shiftKey) {
      panBy((before - x) / (surface.width - GUTTER));
    } else {
      update({ brush: { from: timeAt(Math.min(startX, x)), to: timeAt(Math.max(startX, x)) } });
    }
  };
  const release = (event) => {
    if (!held.delete(event.pointerId)) return;
    const { brush } = state;
    update({ brush: null });
    if (event.type === "pointercancel") return;
    if (brush) zoomTo(brush.from, brush.to);
    else if (!hasMoved) pick(surface.point(event), event);
  };

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    startX = surface.point(event).x;
    held.set(event.pointerId, startX);
    hasMoved = held.size > 1;
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    const point = surface.point(event);
    if (!held.has(event.pointerId)) return hover(point, event);
    hasMoved ||= Math.abs(point.x - startX) > DRAG_PIXELS;
    if (hasMoved) drag(event, point.x);
  });
  canvas.addEventListener("pointerup", release);
  canvas.addEventListener("pointercancel", release);
  canvas.addEventListener("wheel", (event) => followWheel(surface, event), { passive: false });
  surface.onKeys({
    "+": () => zoomBy(2),
    "=": () => zoomBy(2),
    "-": () => zoomBy(0.5),
    0: () => update({ zoom: null }),
    a: () => panBy(-0.2),
    d: () => panBy(0.2),
    Escape: hideTooltip,
  });
}
