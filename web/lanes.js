// Ranges, kernels, copies and memsets, on the chart's time axis.

import { activityOf, activitySummary } from "./activity.js";
import { GUTTER, reveal, steerAxis, timeScale, wholeSpan, zoomTo } from "./axis.js";
import { clamp, fitText, Surface } from "./canvas.js";
import { color, inkOn } from "./colors.js";
import { formatTime, hasHistory, lastAtMost } from "./data.js";
import { announce, fill, h, hideTooltip, showTooltip } from "./dom.js";
import { formatBytes, formatCount, formatDuration, plural } from "./format.js";
import { drawBrush, drawTimeAxis, PLOT_BOTTOM } from "./plot.js";
import { state, watch } from "./state.js";

const LANE_HEIGHT = 18;
const LANE_TITLE_HEIGHT = 17;
const LANE_NOUNS = { range: "ranges", kernel: "kernels", copy: "copies", memset: "memsets" };

function laneTitle(lane, hasManyDevices) {
  if (lane.kind === "range") return lane.thread ? `ranges of thread ${lane.thread}` : "ranges";
  const direction = lane.direction ? `, ${lane.direction.replaceAll("_", " ")}` : "";
  return `${LANE_NOUNS[lane.kind]}${direction}${hasManyDevices ? ` on ${lane.label}` : ""}`;
}

/** [{lane, top, title}]; a lane under another of its thread has no title. */
function layOutLanes({ process, memory }) {
  const devices = activityOf(process, memory);
  const { from, to } = wholeSpan();
  const isShown = (lane) =>
    lane.kind === "range"
      ? spanBetween(lane, from, to) >= 0
      : devices.includes(process.report.activity?.[lane.device]);
  let bottom = 0;
  let above = null;
  return process.lanes.filter(isShown).map((lane) => {
    const text = laneTitle(lane, devices.length > 1);
    const title = text === above ? null : text;
    above = text;
    bottom += (title ? LANE_TITLE_HEIGHT : 0) + LANE_HEIGHT;
    return { lane, title, top: bottom - LANE_HEIGHT };
  });
}

function spanName(lane, span) {
  return state.process.names[lane.name[span]] || lane.kind;
}

/** Spans under a few pixels wide are summed by pixel, and darken it by the time they take. */
function drawLane(context, width, scale, { lane, top }) {
  const paint = color(`lane-${lane.kind}`);
  const busy = new Float32Array(width + 3);
  const pixelsPerNs = (width - GUTTER) / (scale.to - scale.from);
  const density = (share) => clamp(0.35 + 0.65 * share, 0, 1);
  let covered = GUTTER;
  context.textAlign = "left";
  for (let span = 0; span < lane.start_ns.length && lane.start_ns[span] <= scale.to; span++) {
    const end = lane.start_ns[span] + lane.length_ns[span];
    if (end < scale.from) continue;
    const left = Math.max(GUTTER, scale.x(lane.start_ns[span]));
    const right = Math.min(width, scale.x(end));
    if (right - left < 3) {
      const [first, last] = [Math.floor(left), Math.max(Math.floor(left), Math.ceil(right) - 1)];
      const each = (lane.busy_ns[span] * pixelsPerNs) / (last - first + 1) + 1e-6;
      for (let x = first; x <= last; x++) busy[x] += each;
    } else if (right > covered + 1) {
      context.fillStyle = paint;
      context.globalAlpha = density(lane.busy_ns[span] / lane.length_ns[span]);
      context.fillRect(left, top, right - left - 1, LANE_HEIGHT - 1);
      context.globalAlpha = 1;
      covered = right;
      if (lane.count[span] > 1) continue;
      context.fillStyle = inkOn(paint);
      const text = fitText(context, spanName(lane, span), right - left - 8);
      context.fillText(text, left + 4, top + LANE_HEIGHT / 2);
    }
  }
  context.fillStyle = paint;
  busy.forEach((share, x) => {
    if (!share) return;
    context.globalAlpha = density(share);
    context.fillRect(x, top, 1, LANE_HEIGHT - 1);
  });
  context.globalAlpha = 1;
}

function drawLanes(context, width, height, rows, focus) {
  const scale = timeScale(width);
  for (const row of rows) {
    context.textAlign = "left";
    context.fillStyle = color("muted");
    if (row.title)
      context.fillText(fitText(context, row.title, width - GUTTER), GUTTER, row.top - 7);
    context.fillStyle = color("wash");
    context.fillRect(GUTTER, row.top, width, LANE_HEIGHT - 1);
    drawLane(context, width, scale, row);
  }
  if (!hasHistory(state.memory)) drawTimeAxis(context, width, scale, height - PLOT_BOTTOM);
  if (focus) {
    const { lane, top } = rows[focus.row];
    const left = clamp(scale.x(lane.start_ns[focus.span]), GUTTER, width);
    const right = clamp(
      scale.x(lane.start_ns[focus.span] + lane.length_ns[focus.span]),
      left,
      width,
    );
    context.strokeStyle = color("text");
    context.lineWidth = 2;
    context.strokeRect(left, top, right - left, LANE_HEIGHT - 1);
  }
  drawBrush(context, scale, height);
}

/** The latest span to start that touches these times, or -1. */
function spanBetween(lane, from, to) {
  let span = lastAtMost(lane.start_ns.length, (index) => lane.start_ns[index], to);
  while (span >= 0 && lane.start_ns[span] + lane.length_ns[span] < from) span--;
  return span;
}

function spanTooltip(lane, span) {
  const { process } = state;
  const count = lane.count[span];
  const length = process.has_times
    ? formatDuration(lane.busy_ns[span])
    : plural(lane.busy_ns[span], "event");
  const facts = [
    count > 1 && `the longest of ${formatCount(count)} ${LANE_NOUNS[lane.kind]}`,
    `${length}${count > 1 ? " in all" : ""}, from ${formatTime(process, lane.start_ns[span])}`,
    lane.bytes[span] && formatBytes(lane.bytes[span]),
  ];
  return [
    h("strong", spanName(lane, span).slice(0, 400)),
    h("p", facts.filter(Boolean).join(" · ")),
  ];
}

function zoomToSpan(lane, span) {
  const [start, length] = [lane.start_ns[span], lane.length_ns[span]];
  zoomTo(start - length / 20, start + length * 1.05);
}

export function createLanes() {
  let rows = [];
  let focus = null;
  const label = "Ranges, kernels and copies. The arrows move among them, and Enter zooms to one.";
  const surface = new Surface(label, 0, (...area) => drawLanes(...area, rows, focus));
  const summary = h("div");

  const spanAt = ({ x, y }) => {
    const lane = rows.find(({ top }) => y >= top && y < top + LANE_HEIGHT)?.lane;
    const { time } = timeScale(surface.width);
    const span = lane && x >= GUTTER ? spanBetween(lane, time(x - 2), time(x + 2)) : -1;
    return span < 0 ? null : [lane, span];
  };
  const hover = (point, event) => {
    const found = spanAt(point);
    if (found) showTooltip(event.clientX, event.clientY, spanTooltip(...found));
    else hideTooltip();
    return found;
  };
  const pick = (point, event) => {
    const found = hover(point, event);
    if (found) zoomToSpan(...found);
  };
  const move = (down, right) => {
    const row = focus ? clamp(focus.row + down, 0, rows.length - 1) : 0;
    const { lane, top } = rows[row];
    const time = focus ? rows[focus.row].lane.start_ns[focus.span] : timeScale(surface.width).from;
    const near = () => lastAtMost(lane.start_ns.length, (index) => lane.start_ns[index], time);
    const span = clamp(
      row === focus?.row ? focus.span + right : near(),
      0,
      lane.start_ns.length - 1,
    );
    focus = { row, span };
    reveal(lane.start_ns[span]);
    const x = timeScale(surface.width).x(lane.start_ns[span]);
    const tooltip = spanTooltip(lane, span);
    showTooltip(...surface.client(x, top + 8), tooltip);
    announce(tooltip.map((line) => line.textContent).join(", "));
    surface.redraw();
  };
  steerAxis(surface, { hover, pick });
  surface.onKeys({
    ArrowLeft: () => move(0, -1),
    ArrowRight: () => move(0, 1),
    ArrowUp: () => move(-1, 0),
    ArrowDown: () => move(1, 0),
    Enter: () => focus && zoomToSpan(rows[focus.row].lane, focus.span),
  });

  watch(["process", "memory"], () => {
    rows = layOutLanes(state);
    focus = null;
    surface.canvas.hidden = !rows.length;
    const ticksHeight = hasHistory(state.memory) ? 0 : PLOT_BOTTOM;
    surface.setHeight((rows.at(-1)?.top ?? 0) + LANE_HEIGHT + ticksHeight);
    fill(summary, activitySummary(state.process, state.memory));
  });
  watch(["process", "memory", "zoom", "brush"], () => surface.redraw());
  return { canvas: surface.canvas, summary };
}
