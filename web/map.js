// The map of segments and holes, at the peak and at each failure.

import { isFatal } from "./bar.js";
import { clamp, Surface } from "./canvas.js";
import { formatTime, namedMoments } from "./data.js";
import { addSection, announce, choices, fill, h, hideTooltip, refill, showTooltip } from "./dom.js";
import { formatBytes } from "./format.js";
import { drawMap } from "./map-draw.js";
import {
  freeBytesOf,
  layOutMap,
  partAt,
  partsOf,
  shapesOf,
  stripAt,
  surveyHoles,
} from "./map-layout.js";
import {
  describePart,
  describeSegment,
  hasPools,
  mapCaveats,
  mapLegend,
  requestBars,
  segmentTable,
  summarizeMap,
  whyNoSegments,
} from "./map-words.js";
import { outlineCursor } from "./outline.js";
import { state, update, watch } from "./state.js";
import {
  hasKeyboard,
  listenToPointer,
  MomentChooser,
  pickButton,
  textEquivalent,
  togglePicked,
  usageHint,
} from "./view-parts.js";

const MAP_KEYS =
  "Arrows move, Enter opens a segment, Esc closes it, H goes to the largest hole, P picks out a site.";

const SEGMENT_ORDERS = {
  "By address": () => 0,
  "By size": (a, b) => b.bytes - a.bytes,
  "Most free": (a, b) => freeBytesOf(b) - freeBytesOf(a),
};

export function mountMap() {
  const view = new MapView();
  watch(["memory", "moment"], () => view.follow());
  watch(["site"], () => view.render());
}

function mapAt(memory, { kind, index }) {
  const hasMap = kind === "peak" || kind === "failure";
  return hasMap ? memory.maps.find((map) => map.failure === index) : undefined;
}

function linesWithTitle([title, ...lines]) {
  return [h("p", h("b", title)), lines.map((line) => h("p", line))];
}

class MapView {
  constructor() {
    this.orderName = "By address";
    this.stressesHoles = false;
    this.segments = [];
    /** The segment that fills the canvas, or null for all. */
    this.opened = null;
    /** Where the keyboard or the last tap is: a segment, and a part of it while it is open. */
    this.segment = this.part = null;

    this.chooser = new MomentChooser((moment) => {
      update({ moment });
      if (this.moment !== moment) this.load(moment);
    });
    this.order = h("div");
    this.summary = h("p.summary");
    this.bars = h("div");
    this.coloring = h("div");
    this.legend = h(".legend");
    this.caveats = h("p.hint");
    this.detail = h(".detail");
    this.surface = new Surface(`Map of segments. ${MAP_KEYS}`, 36, (context, width) =>
      this.draw(context, width),
    );
    this.text = textEquivalent("The map as a table", () => segmentTable(this.segments));
    const hint = usageHint(`Click a segment to open it. ${MAP_KEYS}`, "Tap a segment to open it.");
    const below = [this.detail, this.legend, this.caveats, hint, this.text.node];
    this.graph = h("div", this.surface.canvas, below);
    const { section, tools, body } = addSection("map", "Segments and holes");
    this.section = section;
    section.hidden = true;
    fill(tools, this.chooser.nodes, this.coloring, this.order);
    fill(body, h(".captions", this.summary), this.bars, this.graph);
    listenToPointer(this.surface, {
      find: ({ x, y }) => this.placeAtPoint(x, y),
      describe: (place) => this.describe(place),
      choose: ({ segment, part }) => this.open(segment, part),
    });
    this.listenToKeys();
  }

  listenToKeys() {
    const close = () => this.close();
    const open = () => this.open(this.segment, this.part);
    this.surface.onKeys({
      ArrowLeft: () => this.step(-1),
      ArrowRight: () => this.step(1),
      ArrowUp: () => this.stepRow(-1),
      ArrowDown: () => this.stepRow(1),
      Home: () => this.step(-Infinity),
      End: () => this.step(Infinity),
      Enter: open,
      " ": open,
      Escape: close,
      Backspace: close,
      h: () => this.openLargestHole(),
      p: () => togglePicked(this.pickableSite()),
    });
  }

  /** A memory opens on its last failure. After that, the map follows moments that have one. */
  follow() {
    const { memory, moment } = state;
    const isNew = this.memory !== memory;
    this.memory = memory;
    this.section.hidden = !memory;
    if (!memory) return;
    this.moments = namedMoments(memory).filter((named) => mapAt(memory, named));
    const ranOutAt = ({ index }) => index != null && isFatal(this.failureAt(index));
    if (isNew) this.load(this.moments.findLast(ranOutAt) ?? this.moments[0]);
    else if (this.moments.includes(moment)) this.load(moment);
  }

  failureAt(index) {
    return this.memory.report.failures[index];
  }

  load(moment) {
    const map = moment && mapAt(this.memory, moment);
    const isDrawn = Boolean(map) && hasPools(map);
    this.moment = moment;
    this.map = map;
    this.survey = map && surveyHoles(map);
    this.chooser.show(this.moments, moment);
    this.graph.hidden = this.order.hidden = this.coloring.hidden = !isDrawn;
    const failure = this.failureAt(map?.failure);
    fill(this.bars, failure && requestBars(failure, map, this.survey));
    if (!isDrawn) {
      this.segments = [];
      fill(this.summary, h("span.muted", whyNoSegments(map)));
      return;
    }
    const time = map.time_ns == null ? "" : ` (${formatTime(state.process, map.time_ns)})`;
    fill(this.summary, summarizeMap(map, this.survey, moment.label + time));
    this.recolor(this.stressesHoles);
    this.sort(this.orderName);
  }

  recolor(stressesHoles) {
    this.stressesHoles = stressesHoles;
    const option = (label, value) => ({
      label,
      pressed: stressesHoles === value,
      choose: () => this.recolor(value),
    });
    refill(this.coloring, choices("Colour", [option("Sites", false), option("Holes", true)]));
    fill(this.legend, mapLegend(this.memory, this.map.segments, stressesHoles));
    this.legend.classList.toggle("stresses-holes", stressesHoles);
    this.surface.redraw();
  }

  sort(orderName) {
    this.orderName = orderName;
    const options = Object.keys(SEGMENT_ORDERS).map((label) => ({
      label,
      pressed: label === orderName,
      choose: () => this.sort(label),
    }));
    refill(this.order, choices("Order of segments", options));
    this.segments = this.map.segments.toSorted(SEGMENT_ORDERS[orderName]);
    this.segment = this.segments[0];
    this.opened = this.part = null;
    this.text.refresh();
    this.render();
  }

  open(segment, part) {
    this.opened = segment;
    this.moveTo(segment, part ?? partsOf(segment)[0] ?? null);
  }

  close() {
    this.opened = null;
    this.surface.canvas.focus({ preventScroll: true });
    this.moveTo(this.segment, null);
  }

  openLargestHole() {
    const { largest } = this.survey;
    if (!largest) return;
    const isLargest = ({ blocks, span }) => !blocks && span === largest.largest_hole_bytes;
    this.open(largest, partsOf(largest).find(isLargest));
  }

  step(count) {
    const move = (items, item) => items[clamp(items.indexOf(item) + count, 0, items.length - 1)];
    if (this.opened) this.moveTo(this.segment, move(partsOf(this.segment), this.part) ?? null);
    else this.moveTo(move(this.segments, this.segment), null);
  }

  /** To what is above or below, or else to the neighbour in that direction. */
  stepRow(direction) {
    const [x, y, width] = this.cursorShapes().at(direction > 0 ? -1 : 0) ?? [0, 0, 0];
    const place = this.placeAtPoint(x + width / 2, y + direction * this.layout.pitch);
    if (place) this.moveTo(place.segment, this.opened && place.part);
    else this.step(direction);
  }

  moveTo(segment, part) {
    this.segment = segment;
    this.part = part;
    this.render();
    const [x, y, , height] = this.cursorShapes()[0] ?? [0, 0, 0, 0];
    if (hasKeyboard(this.surface) && !this.opened) {
      showTooltip(...this.surface.client(x, y + height), this.describe(this));
    } else {
      hideTooltip();
    }
    announce((part ? describePart(this.memory, part) : describeSegment(segment)).join(". "));
  }

  render() {
    if (!this.segments.length || this.memory !== state.memory) return;
    this.layOut(this.surface.canvas.clientWidth);
    this.surface.redraw();
    const close = this.opened && h("button", { onclick: () => this.close() }, "All segments");
    const buttons = h(".tools", pickButton(state.site ?? this.pickableSite()), close);
    this.detail.hidden = !this.opened && state.site == null;
    refill(this.detail, this.opened ? this.describe(this) : h("div"), buttons);
  }

  layOut(width) {
    this.layout = layOutMap(this.opened ? [this.opened] : this.segments, Math.max(width, 100));
    this.surface.setHeight(this.layout.height);
    fill(this.caveats, `A row is ${formatBytes(this.layout.rowBytes)}. ${mapCaveats(this.map)}`);
  }

  draw(context, width) {
    const { height } = this.surface;
    if (this.layout.width !== width) this.layOut(width);
    if (this.surface.height !== height) this.surface.redraw();
    drawMap(context, this, this.layout);
    if (!this.part && !hasKeyboard(this.surface)) return;
    for (const shape of this.cursorShapes()) outlineCursor(context, shape);
  }

  cursorShapes() {
    return shapesOf(this.layout, this.segment, this.part);
  }

  pickableSite() {
    return this.part?.site ?? null;
  }

  placeAtPoint(x, y) {
    const strip = stripAt(this.layout, x, y);
    if (!strip) return null;
    const { segment, offset, bytesPerPx } = strip;
    return { segment, part: partAt(segment, offset + (x - strip.x) * bytesPerPx) };
  }

  describe({ segment, part }) {
    return [
      part && h(".part", linesWithTitle(describePart(this.memory, part))),
      h(part ? ".muted" : "div", linesWithTitle(describeSegment(segment))),
    ];
  }
}
