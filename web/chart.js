// Memory over time: the chart's controls, tooltip and legend. A click picks the moment.

import { GUTTER, reveal, shownSpan, steerAxis, timeScale, zoomBy } from "./axis.js";
import { Surface } from "./canvas.js";
import { seriesName } from "./colors.js";
import { formatTime, hasHistory, lastAtMost, momentNear, namedMoments, siteLabel } from "./data.js";
import {
  addSection,
  announce,
  choices,
  fill,
  h,
  hideTooltip,
  refill,
  showTooltip,
  swatch,
} from "./dom.js";
import { formatAllocated, formatBytes, formatCount, known } from "./format.js";
import { createLanes } from "./lanes.js";
import {
  CAPACITY_REACH,
  coloredBands,
  drawPlot,
  highestColumn,
  knowsReserved,
  showsReserved,
} from "./plot.js";
import { distinction } from "./stack.js";
import { state, update, watch } from "./state.js";

/** A pointer this near to a spike means the spike. */
const SNAP_PIXELS = 2;

function bandLabels(memory) {
  const bands = coloredBands(memory);
  const stacks = bands.map(({ site }) => memory.sites[site].stack);
  return bands.map(({ site }, rank) => siteLabel(memory, site) + distinction(stacks[rank], stacks));
}

function allocatedText(memory, column) {
  const value = memory.columns.allocated_bytes[column];
  return formatAllocated(memory, { ...memory.report.peak_allocated_bytes, value });
}

/** The band that is `pointedBytes` above the axis stands out. */
function columnTooltip(column, pointedBytes) {
  const { process, memory } = state;
  const { time_ns, allocated_bytes, reserved_bytes, low_bytes } = memory.columns;
  const labels = bandLabels(memory);
  const parts = coloredBands(memory).map((band, rank) => [labels[rank], band.bytes[column], rank]);
  const rest = allocated_bytes[column] - parts.reduce((sum, [, bytes]) => sum + bytes, 0);
  const row = (selector, text, ...label) => h(selector, h("td.number", text), h("td", label));
  let top = 0;
  const rows = [...parts, ["other sites", rest, -1]].map(([label, bytes, rank]) => {
    top += bytes;
    const selector = pointedBytes >= top - bytes && pointedBytes < top ? "tr.pointed" : "tr";
    return (
      bytes > 0 && row(selector, formatBytes(bytes), swatch(`var(--${seriesName(rank)})`), label)
    );
  });
  const reserved = knowsReserved(memory, column) ? reserved_bytes[column] : null;
  return [
    h("strong", `${allocatedText(memory, column)} allocated`),
    ` at ${formatTime(process, time_ns[column])}, ${formatBytes(reserved)} reserved`,
    h("table.parts", rows.reverse()),
    low_bytes[column] < allocated_bytes[column] &&
      h(
        "p.muted",
        `The highest of several changes; the lowest was ${formatBytes(low_bytes[column])}.`,
      ),
  ];
}

function reservedLabel(memory) {
  if (!showsReserved(memory)) return "reserved: unknown";
  const { start_ns, time_ns } = memory.columns;
  const from = start_ns[memory.first_reserved_column] ?? time_ns.at(-1);
  return from > start_ns[0]
    ? `reserved: unknown before ${formatTime(state.process, from)}`
    : "reserved";
}

function chartLegend(memory) {
  const labels = bandLabels(memory);
  const entry = ({ site }, rank) =>
    h(
      "button.link",
      {
        title: labels[rank],
        "aria-pressed": state.site === site,
        onclick: () => update({ site: state.site === site ? null : site }),
      },
      swatch(`var(--${seriesName(rank)})`),
      h("span", labels[rank]),
    );
  const { capacity_bytes: capacity, space } = memory.report;
  const highest =
    known(memory.report.peak_reserved_bytes) ?? known(memory.report.peak_allocated_bytes);
  const isFarAbove = capacity > CAPACITY_REACH * highest;
  const isBanded = coloredBands(memory).some((band) => band.site === state.site);
  return [
    coloredBands(memory).map(entry),
    memory.sites.length > labels.length && h("span", swatch("var(--other)"), "other sites"),
    h("span", h("span.swatch.reserved"), reservedLabel(memory)),
    (capacity || space === "device") &&
      h(
        "span",
        h("span.swatch.capacity"),
        `capacity: ${formatBytes(capacity)}`,
        isFarAbove && ", above the chart",
      ),
    state.site != null &&
      !isBanded &&
      h("button", { onclick: () => update({ site: null }) }, `${siteLabel(memory, state.site)} ✕`),
  ];
}

function pickMoment(moment) {
  update({ moment });
  reveal(moment.timeNs);
}

/** The named moment of a column, if it has one. */
function momentOfColumn(column) {
  const moment = momentNear(state.process, state.memory, column);
  return namedMoments(state.memory).find((named) => named.column === moment.column) ?? moment;
}

/** The next moment that is at least a part of the shown span away. */
function stepMoment(direction, fraction) {
  const { memory, moment } = state;
  const { moments, columns } = memory;
  const { from, to } = shownSpan();
  const indexBy = (keyOf, value) =>
    lastAtMost(moments.length, (i) => keyOf(moments[i].column), value);
  const next = indexBy((column) => column, moment.column ?? -1) + direction;
  const goal = (moment.timeNs ?? from) + direction * fraction * (to - from);
  const far = fraction ? indexBy((column) => columns.time_ns[column], goal) : next;
  const index = direction > 0 ? Math.max(next, far) : Math.min(next, far);
  return momentOfColumn(moments[Math.max(0, Math.min(index, moments.length - 1))].column);
}

function createPlot() {
  let bytesAt = () => -1;
  const label =
    "Memory over time. Left and right arrows pick a moment, plus and minus zoom, 0 shows all.";
  const surface = new Surface(label, innerWidth < 700 ? 240 : 300, (context, width, height) => {
    if (state.memory) bytesAt = drawPlot(context, width, height);
  });
  const columnAt = (x) => {
    const { time } = timeScale(surface.width);
    const [from, to] = [time(x - SNAP_PIXELS), time(x + SNAP_PIXELS)];
    return x < GUTTER ? -1 : highestColumn(state.memory.columns, from, to);
  };
  const hover = ({ x, y }, event) => {
    const column = columnAt(x);
    if (column < 0) return hideTooltip();
    const pointed = state.site == null ? bytesAt(y) : -1;
    showTooltip(event.clientX, event.clientY, columnTooltip(column, pointed));
  };
  const pick = (point, event) => {
    if (columnAt(point.x) >= 0) update({ moment: momentOfColumn(columnAt(point.x)) });
    hover(point, event);
  };
  const goTo = (moment) => {
    if (moment?.column == null) return;
    pickMoment(moment);
    const x = timeScale(surface.width).x(moment.timeNs);
    showTooltip(...surface.client(x, 30), columnTooltip(moment.column, -1));
    announce(`${moment.label}: ${allocatedText(state.memory, moment.column)} allocated`);
  };
  const named = () => namedMoments(state.memory);
  steerAxis(surface, { hover, pick });
  surface.onKeys({
    ArrowLeft: (event) => goTo(stepMoment(-1, event.shiftKey ? 0 : 0.01)),
    ArrowRight: (event) => goTo(stepMoment(1, event.shiftKey ? 0 : 0.01)),
    Home: () => goTo(momentOfColumn(0)),
    End: () => goTo(named()[1]),
    p: () => goTo(named()[0]),
    f: () =>
      goTo(
        named()
          .slice(2)
          .findLast((m) => m.column != null && m.index < (state.moment.index || Infinity)),
      ),
  });
  watch(["memory", "moment", "site", "zoom", "brush"], () => surface.redraw());
  return surface.canvas;
}

function momentChoices(memory) {
  const [peak, end, ...failures] = namedMoments(memory);
  const option = (label, moment) => ({
    label,
    pressed: state.moment === moment,
    choose: () => pickMoment(moment),
  });
  const failure = failures.length ? [option("Last failure", failures.at(-1))] : [];
  return choices("Moment", [option("Peak", peak), ...failure, option("End", end)]);
}

function chartHint(memory) {
  const gestures = matchMedia("(pointer: coarse)").matches
    ? "Tap to pick a moment. Pinch to zoom, drag to pan."
    : "Click to pick a moment. Drag or Ctrl+wheel to zoom, Shift+drag to pan. Keys: ← → + − 0.";
  if (memory.is_exact) return gestures;
  const [changes, steps] = [memory.changes, memory.columns.start_ns.length].map(formatCount);
  return `${gestures} ${changes} changes are drawn in ${steps} steps, each at its highest.`;
}

export function mountChart() {
  const { section, heading, tools, body } = addSection("chart", "Memory over time");
  const [moments, legend, hint, span] = [h("span"), h(".legend"), h("p.hint"), h("output.muted")];
  const button = (text, label, onclick) => h("button", { "aria-label": label, onclick }, text);
  const plot = createPlot();
  const lanes = createLanes();
  fill(
    tools,
    span,
    moments,
    button("−", "Zoom out", () => zoomBy(0.5)),
    button("+", "Zoom in", () => zoomBy(2)),
    button("All", "Show all the time", () => update({ zoom: null })),
  );
  fill(body, plot, lanes.canvas, legend, hint, lanes.summary);

  watch(["process", "memory"], () => {
    const { process, memory } = state;
    const isCharted = hasHistory(memory);
    section.hidden = !isCharted && !process.lanes.length && !process.report.activity?.length;
    plot.hidden = legend.hidden = hint.hidden = moments.hidden = !isCharted;
    heading.textContent = isCharted ? "Memory over time" : "Activity over time";
    if (memory) hint.textContent = chartHint(memory);
  });
  watch(["memory", "site"], () => state.memory && refill(legend, chartLegend(state.memory)));
  watch(["moment"], () => state.memory && refill(moments, momentChoices(state.memory)));
  watch(["zoom"], () => {
    const { process, zoom } = state;
    const length = zoom && (process.has_times ? formatTime(process, zoom.to - zoom.from) : "part");
    span.textContent = zoom ? `${length} from ${formatTime(process, zoom.from)}` : "";
  });
}
