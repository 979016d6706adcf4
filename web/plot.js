// Draws memory over time. Each pixel shows the highest moment in it, so no zoom hides a peak.

import { GUTTER, timeScale, timeTicks } from "./axis.js";
import { isFatal } from "./bar.js";
import { color, SERIES_COLORS, seriesName } from "./colors.js";
import { lastAtMost, namedMoments, siteHistory } from "./data.js";
import { formatBytes, known } from "./format.js";
import { state } from "./state.js";

const PLOT_TOP = 24;
export const PLOT_BOTTOM = 24;
/** A capacity further above the data than this would flatten it. */
export const CAPACITY_REACH = 2;

/** The columns that are drawn between two times: [first, last], with last < 0 for none. */
function columnsBetween({ start_ns: starts }, from, to) {
  const at = (time) => lastAtMost(starts.length, (column) => starts[column], time);
  return [Math.max(0, at(from - 1e-3)), at(to)];
}

/** The first column at which allocated bytes were highest between two times, or -1. */
export function highestColumn(columns, from, to) {
  const [first, last] = columnsBetween(columns, from, to);
  let best = last < 0 ? -1 : first;
  for (let column = first + 1; column <= last; column++) {
    if (columns.allocated_bytes[column] > columns.allocated_bytes[best]) best = column;
  }
  return best;
}

/** For each pixel from the gutter on: its column, and the most that was reserved in it, if known. */
function samplePixels(memory, scale, width) {
  const { columns } = memory;
  return Array.from({ length: Math.max(0, width - GUTTER) }, (_, pixel) => {
    const [from, to] = [scale.time(GUTTER + pixel), scale.time(GUTTER + pixel + 1)];
    const [first, last] = columnsBetween(columns, from, to);
    let reserved = null;
    for (let column = first; column <= last; column++) {
      if (!knowsReserved(memory, column)) continue;
      reserved = Math.max(reserved, columns.high_reserved_bytes[column]);
    }
    return { column: highestColumn(columns, from, to), reserved };
  });
}

export function coloredBands(memory) {
  return memory.bands.slice(0, SERIES_COLORS);
}

export function showsReserved({ report }) {
  return known(report.peak_reserved_bytes) != null;
}

export function knowsReserved(memory, column) {
  return column >= memory.first_reserved_column && showsReserved(memory);
}

function traceSteps(context, levels, y) {
  context.beginPath();
  context.moveTo(GUTTER, y(levels[0]));
  for (let pixel = 1; pixel < levels.length; pixel++) {
    if (levels[pixel] === levels[pixel - 1]) continue;
    context.lineTo(GUTTER + pixel, y(levels[pixel - 1]));
    context.lineTo(GUTTER + pixel, y(levels[pixel]));
  }
  context.lineTo(GUTTER + levels.length, y(levels.at(-1)));
}

function fillSteps(context, levels, y, paint) {
  traceSteps(context, levels, y);
  context.lineTo(GUTTER + levels.length, y(0));
  context.lineTo(GUTTER, y(0));
  context.fillStyle = paint;
  context.fill();
}

/** It begins in the air where the figure is first known: a rise would pass for an event. */
function strokeReserved(context, memory, pixels, y) {
  const first = pixels.findIndex(({ reserved }) => reserved != null);
  if (first < 0) return;
  const skipped = memory.first_reserved_column ? first : 0;
  context.save();
  context.translate(skipped, 0);
  const levels = pixels.slice(skipped).map(({ reserved }) => reserved ?? 0);
  traceSteps(context, levels, y);
  context.strokeStyle = color("muted");
  context.stroke();
  context.restore();
}

function drawBands(context, memory, pixels, y) {
  const sample = (series) => pixels.map(({ column }) => series[column] ?? 0);
  const layers = [];
  for (const band of coloredBands(memory)) {
    const below = layers.at(-1);
    layers.push(sample(band.bytes).map((bytes, pixel) => bytes + (below?.[pixel] ?? 0)));
  }
  fillSteps(context, sample(memory.columns.allocated_bytes), y, color("other"));
  for (let rank = layers.length - 1; rank >= 0; rank--) {
    fillSteps(context, layers[rank], y, color(seriesName(rank)));
  }
  if (state.site == null) return;
  // The picked site stands on the axis, where its size can be read, and the rest fade.
  const rank = memory.bands.findIndex((band) => band.site === state.site);
  fillSteps(context, sample(memory.columns.allocated_bytes), y, `${color("card")}c0`);
  const own = sample(memory.bands[rank]?.bytes ?? siteHistory(memory, state.site));
  fillSteps(context, own, y, color(seriesName(rank)));
  traceSteps(context, own, y);
  context.strokeStyle = color("text");
  context.stroke();
}

function drawSizeAxis(context, width, top, y) {
  const step = 2 ** Math.max(0, Math.ceil(Math.log2(top / 6)));
  context.textAlign = "right";
  for (let bytes = 0; bytes <= top; bytes += step) {
    context.fillStyle = `${color("muted")}30`;
    context.fillRect(GUTTER, Math.round(y(bytes)), width, 1);
    context.fillStyle = color("muted");
    context.fillText(
      formatBytes(bytes).replace(/\.0+ |(\.\d*?[1-9])0+ /, "$1 "),
      GUTTER - 6,
      y(bytes),
    );
  }
}

export function drawTimeAxis(context, width, scale, baseline) {
  context.textAlign = "center";
  context.fillStyle = color("muted");
  for (const { time, text } of timeTicks(scale, width)) {
    const x = Math.round(scale.x(time));
    context.fillRect(x, baseline, 1, 5);
    if (x + context.measureText(text).width / 2 <= width) context.fillText(text, x, baseline + 15);
  }
}

function drawCapacity(context, width, capacity, y) {
  context.strokeStyle = context.fillStyle = color("danger");
  context.setLineDash([6, 4]);
  traceSteps(context, new Array(width - GUTTER).fill(capacity), y);
  context.stroke();
  context.setLineDash([]);
  context.textAlign = "left";
  context.fillText(`capacity ${formatBytes(capacity)}`, GUTTER + 4, y(capacity) + 10);
}

/** Centres each label on its mark, and then moves them apart, in order, and into the plot. */
function placeLabels(labels, width) {
  labels.sort((a, b) => a.x - b.x);
  let edge = GUTTER;
  for (const label of labels) {
    label.left = Math.max(edge, label.x - label.width / 2);
    edge = label.left + label.width;
  }
  edge = width;
  for (const label of labels.reverse()) {
    label.left = edge = Math.min(label.left, edge - label.width);
  }
  return labels;
}

/** The peak, the picked moment and the failures, of which only the last is named. */
function drawMarks(context, width, scale, baseline) {
  const { memory, moment: picked } = state;
  const [peak, , ...failures] = namedMoments(memory);
  const fatal = failures.filter(({ index }) => isFatal(memory.report.failures[index]));
  const labels = [];
  for (const moment of new Set([peak, ...fatal, picked])) {
    if (moment.timeNs == null || moment.timeNs < scale.from || moment.timeNs > scale.to) continue;
    const x = Math.round(scale.x(moment.timeNs));
    const ink = color(moment.kind === "failure" ? "danger" : moment === picked ? "text" : "muted");
    context.fillStyle = ink;
    context.fillRect(x - 1, PLOT_TOP - 6, moment === picked ? 2 : 1, baseline - PLOT_TOP + 6);
    if (![peak, fatal.at(-1), picked].includes(moment)) continue;
    const text = moment.label.replace("the ", "");
    labels.push({ text, ink, x, width: context.measureText(text).width + 8 });
  }
  context.textAlign = "left";
  for (const { text, ink, left } of placeLabels(labels, width)) {
    context.fillStyle = ink;
    context.fillText(text, left + 4, 9);
  }
}

export function drawBrush(context, scale, height) {
  if (!state.brush) return;
  const [left, right] = [scale.x(state.brush.from), scale.x(state.brush.to)];
  context.fillStyle = `${color("text")}30`;
  context.fillRect(left, 0, right - left, height);
}

/** Returns the bytes at a height on the canvas, as a function. */
export function drawPlot(context, width, height) {
  const { memory } = state;
  const scale = timeScale(width);
  const pixels = samplePixels(memory, scale, width);
  const reserved = pixels.map((pixel) => pixel.reserved ?? 0);
  const allocated = pixels.map(({ column }) => memory.columns.allocated_bytes[column] ?? 0);
  const highest = Math.max(1, ...reserved, ...allocated);
  const capacity = memory.report.capacity_bytes;
  const showsCapacity = capacity && capacity <= highest * CAPACITY_REACH;
  const top = Math.max(highest, showsCapacity ? capacity : 0) * 1.02;
  const baseline = height - PLOT_BOTTOM;
  const y = (bytes) => baseline - (bytes / top) * (baseline - PLOT_TOP);

  fillSteps(context, reserved, y, color("cached"));
  drawSizeAxis(context, width, top, y);
  // Under the bands, where it would otherwise hide a spike that is one pixel wide.
  strokeReserved(context, memory, pixels, (bytes) => y(bytes) - 0.5);
  drawBands(context, memory, pixels, y);
  if (showsCapacity) drawCapacity(context, width, capacity, y);
  drawTimeAxis(context, width, scale, baseline);
  drawMarks(context, width, scale, baseline);
  drawBrush(context, scale, baseline);
  return (at) => ((baseline - at) / (baseline - PLOT_TOP)) * top;
}
