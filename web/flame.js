// The flame graph of what was live at the chosen moment.

import { clamp, Surface } from "./canvas.js";
import { formatTime, liveAt, namedMoments } from "./data.js";
import { addSection, announce, choices, fill, h, hideTooltip, refill, showTooltip } from "./dom.js";
import { drawFlame, FLAME_ROW_PX, layOutFlame } from "./flame-draw.js";
import { FlameNode } from "./flame-tree.js";
import { formatBytes, formatShare, plural } from "./format.js";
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

const FLAME_KEYS =
  "Arrows move, Enter zooms in, Backspace zooms out, Esc shows all, P picks out a site, / searches.";
const FLAME_MAX_LISTED = 500;
const FLAME_GROUP_FRAMES = 40;

export function mountFlame() {
  const view = new FlameView();
  watch(["memory", "moment"], () => view.load());
  watch(["site"], () => view.render());
}

/** Those around a point of the box that stands for frames too narrow to draw. */
function narrowFramesAt({ rest, first, bytes, x, width }, pointX) {
  const frames = rest.children.slice(first);
  let at = 0;
  for (let left = (bytes * (pointX - x)) / width; left > frames[at]?.bytes; at++) {
    left -= frames[at].bytes;
  }
  const from = clamp(at - FLAME_GROUP_FRAMES / 2, 0, frames.length - FLAME_GROUP_FRAMES);
  return frames.length > 1 ? rest.group(frames.slice(from, from + FLAME_GROUP_FRAMES)) : frames[0];
}

class FlameView {
  constructor() {
    this.isInverted = false;
    this.root = this.zoom = this.cursor = this.found = null;
    this.boxes = [];

    this.chooser = new MomentChooser((moment) => update({ moment }));
    this.order = h("div");
    this.input = h("input", {
      type: "search",
      placeholder: "Find a function or file",
      "aria-label": "Find a function or file in the flame graph",
      oninput: () => this.search(),
      onkeydown: (event) => event.key === "Enter" && this.nextMatch(event.shiftKey ? -1 : 1),
    });
    this.summary = h("p.summary");
    this.matches = h("p.matches", { role: "status" });
    this.detail = h(".detail");
    this.surface = new Surface(`Flame graph. ${FLAME_KEYS}`, FLAME_ROW_PX, (context, width) =>
      this.draw(context, width),
    );
    this.text = textEquivalent("The graph as a list", () => this.outline());
    this.graph = h(
      "div",
      this.surface.canvas,
      this.detail,
      usageHint(
        `Width is bytes, and a colour is one site. Click a frame to zoom. ${FLAME_KEYS}`,
        "Width is bytes, and a colour is one site. Tap a frame to zoom, and the top row to go back.",
      ),
      this.text.node,
    );
    const { section, tools, body } = addSection("flame", "Who held it");
    this.section = section;
    section.hidden = true;
    fill(tools, this.chooser.nodes, this.order, this.input);
    fill(body, h(".captions", this.summary, this.matches), this.graph);
    listenToPointer(this.surface, {
      find: (point) => this.boxAt(point),
      describe: (box) => this.describeBox(box),
      choose: (box, { x }) => this.zoomTo(box.node ?? narrowFramesAt(box, x)),
    });
    this.listenToKeys();
  }

  listenToKeys() {
    const sibling = (pick) => () => {
      const siblings = this.cursor.parent?.children ?? [this.cursor];
      this.moveTo(siblings[pick(siblings.indexOf(this.cursor), siblings.length)]);
    };
    this.surface.onKeys({
      ArrowLeft: () => this.moveSideways(-1),
      ArrowRight: () => this.moveSideways(1),
      ArrowUp: () => this.moveTo(this.cursor.parent),
      ArrowDown: () => this.moveTo(this.cursor.children[0]),
      Home: sibling(() => 0),
      End: sibling((_, count) => count - 1),
      Enter: () => this.zoomTo(this.cursor),
      " ": () => this.zoomTo(this.cursor),
      Backspace: () => this.zoomTo(this.zoom.parent ?? this.root, false),
      Escape: () => this.zoomTo(this.root),
      p: () => togglePicked(this.siteOf(this.cursor)),
      "/": (event) => {
        // Elsewhere on the page, this key searches the table.
        event.stopPropagation();
        this.input.focus();
      },
    });
  }

  /** The zoom stays where it was, as far as the new moment has the same stack. */
  load() {
    const { memory, moment } = state;
    this.section.hidden = !memory;
    if (!memory) return;
    this.live = liveAt(memory, moment);
    this.root = FlameNode.root(memory, this.live ?? [], this.isInverted);
    const keepsZoom = this.memory === memory && this.zoom.isInverted === this.isInverted;
    this.zoom = this.cursor = keepsZoom ? this.root.follow(this.zoom) : this.root;
    this.memory = memory;

    const named = namedMoments(memory);
    this.chooser.show(named.includes(moment) ? named : [...named, moment], moment);
    const order = (label, isInverted) => ({
      label,
      pressed: this.isInverted === isInverted,
      choose: () => {
        this.isInverted = isInverted;
        this.load();
      },
    });
    const orders = [order("Callers first", false), order("Allocators first", true)];
    refill(this.order, choices("Order of frames", orders));
    fill(this.summary, this.summarize());
    this.graph.hidden = this.order.hidden = this.input.hidden = !this.root.sites.length;
    this.search();
  }

  summarize() {
    const { label, kind, timeNs } = state.moment;
    const hasTime = kind !== "time" && timeNs != null;
    const when = hasTime ? `${label} (${formatTime(state.process, timeNs)})` : label;
    if (!this.live) return `What was live at ${when} was left out, to keep the page small.`;
    if (!this.live.length) return `No block is known to have been live at ${when}.`;
    const { bytes, blocks } = this.root;
    const { sites, sites_omitted } = this.memory;
    const hasRest = sites_omitted && this.live.some(({ site }) => site === sites.length - 1);
    const from = `${hasRest ? "at least " : ""}${plural(this.live.length, "site")}`;
    return [h("b", formatBytes(bytes)), ` in ${plural(blocks, "block")} from ${from}, at ${when}.`];
  }

  search() {
    const text = this.input.value.trim();
    this.found = text && this.root.sites.length ? this.root.search(text) : null;
    this.matchIndex = null;
    const { sites, bytes } = this.found ?? {};
    const figures = () => `${formatBytes(bytes)} (${formatShare(bytes, this.root.bytes)})`;
    const hits = () => `Matches hold ${figures()} in ${plural(sites.length, "site")}.`;
    fill(this.matches, sites && (sites.length ? `${hits()} Enter goes to the next.` : "No match."));
    this.render();
  }

  nextMatch(direction) {
    const { sites, calls } = this.found ?? {};
    if (!sites?.length) return;
    const from = this.matchIndex ?? (direction > 0 ? -1 : 0);
    for (let step = 1; step <= sites.length; step++) {
      const index = (from + direction * step + sites.length) % sites.length;
      let node = this.root.find(sites[index], calls);
      if (node.isFold) {
        node.unfold();
        node = this.root.find(sites[index], calls);
      }
      if (node === this.zoom && step < sites.length) continue;
      this.matchIndex = index;
      this.zoomTo(node);
      return;
    }
  }

  /** Choosing a fold opens it instead. */
  zoomTo(node, opensFolds = true) {
    if (node.isFold && opensFolds) {
      this.cursor = node.unfold();
      // The nodes below the fold are new ones.
      if (this.zoom.lineage.includes(node)) this.zoom = this.cursor;
    } else {
      this.zoom = this.cursor = node;
    }
    hideTooltip();
    this.render();
    announce(this.sentence(this.cursor));
  }

  /** To a sibling, however narrow; failing that, to the next box in the row. */
  moveSideways(direction) {
    const siblings = this.cursor.parent?.children ?? [];
    const row = this.boxes.map((box) => box.node).filter((n) => n?.depth === this.cursor.depth);
    const beside = (nodes) => nodes[nodes.indexOf(this.cursor) + direction];
    this.moveTo(beside(siblings) ?? beside(row));
  }

  /** Zooms as far as it takes to show the node. */
  moveTo(node) {
    if (!node) return;
    this.cursor = node;
    const boxOfCursor = () => this.boxes.find((box) => box.node === node && !box.isAncestor);
    const isAbove = this.zoom.lineage.includes(node);
    for (const zoom of isAbove ? [node] : [this.zoom, node.parent, node]) {
      this.zoom = zoom;
      this.boxes = layOutFlame(zoom, this.surface.width);
      if (boxOfCursor()) break;
    }
    this.render();
    const { x, width, row } = boxOfCursor();
    const point = () => this.surface.client(x + Math.min(width, 40), (row + 0.6) * FLAME_ROW_PX);
    const top = point()[1];
    scrollBy(0, top - clamp(top, 120, innerHeight - 120));
    showTooltip(...point(), this.describe(node));
    announce(this.sentence(node));
  }

  render() {
    if (!state.memory || this.memory !== state.memory) return;
    this.layOut(this.surface.canvas.clientWidth);
    this.surface.redraw();
    this.text.refresh();
    const showAll = h("button", { onclick: () => this.showAll() }, "Zoom out");
    const isZoomed = this.zoom !== this.root;
    const buttons = [pickButton(state.site ?? this.siteOf(this.zoom)), isZoomed && showAll];
    this.detail.hidden = !isZoomed && state.site == null;
    refill(this.detail, h("div", isZoomed && this.describe(this.zoom)), h(".tools", buttons));
  }

  showAll() {
    this.zoomTo(this.root);
    this.surface.canvas.focus({ preventScroll: true });
  }

  layOut(width) {
    this.boxes = layOutFlame(this.zoom, width);
    const rows = this.boxes.reduce((most, box) => Math.max(most, box.row + 1), 0);
    this.surface.setHeight(rows * FLAME_ROW_PX);
  }

  draw(context, width) {
    const { height } = this.surface;
    if (this.boxes[0]?.width !== width) this.layOut(width);
    if (this.surface.height !== height) this.surface.redraw();
    const cursor = hasKeyboard(this.surface) ? this.cursor : null;
    drawFlame(context, this.memory, this.boxes, this.lighting(), cursor);
  }

  /** Which boxes stand out: those that match the search, or else those of the picked site. */
  lighting() {
    const nodesOf = ({ node, rest, first }) => (node ? [node] : rest.children.slice(first));
    const holds = (box, isWanted) => nodesOf(box).some((node) => node.sites.some(isWanted));
    if (this.found) {
      const { calls } = this.found;
      const hides = (box) => holds(box, (site) => site.calls.some((call) => calls.has(call)));
      return (box) => (box.node ? box.node.calls.some((call) => calls.has(call)) : hides(box));
    }
    const isPicked = ({ site }) => site === state.site;
    return state.site == null ? null : (box) => holds(box, isPicked);
  }

  boxAt({ x, y }) {
    const row = Math.floor(y / FLAME_ROW_PX);
    return this.boxes.find((box) => box.row === row && x >= box.x && x < box.x + box.width);
  }

  /** A node's only site, or null. */
  siteOf({ sites }) {
    return sites.length === 1 ? sites[0].site : null;
  }

  figures({ bytes, blocks }) {
    const share = formatShare(bytes, this.root.bytes);
    return `${formatBytes(bytes)} (${share}) in ${plural(blocks, "block")}`;
  }

  sentence(node) {
    return `${node.call.label}: ${this.figures(node)}`;
  }

  describe(node) {
    const { name, place, path } = node.call;
    const ownBytes = node.children.reduce((left, child) => left - child.bytes, node.bytes);
    const hasOwn = ownBytes > 0 && node.children.length > 0 && !this.isInverted;
    return [
      h("p", h("b", name), place && h("span.muted", ` ${place}`)),
      path.includes("/") && h("p.muted", path),
      h(
        "p",
        this.figures(node),
        node.sites.length > 1 && `, from ${plural(node.sites.length, "site")}`,
      ),
      hasOwn && h("p.muted", `${formatBytes(ownBytes)} of it was allocated right here`),
    ];
  }

  describeBox({ node, rest, first, bytes }) {
    if (node) return this.describe(node);
    const count = plural(rest.children.length - first, "frame");
    return [h("p", h("b", `${count} too narrow to draw`)), h("p", formatBytes(bytes))];
  }

  /** Nested lists of the frames from the zoom down, the widest being kept if there are too many. */
  outline() {
    const nodes = this.boxes.filter((box) => box.node && !box.isAncestor).map((box) => box.node);
    const listed = new Set(nodes.sort((a, b) => b.bytes - a.bytes).slice(0, FLAME_MAX_LISTED));
    const item = (node) => {
      const shown = node.children.filter((child) => listed.has(child));
      const rest = node.children.slice(shown.length);
      const restBytes = formatBytes(rest.reduce((sum, child) => sum + child.bytes, 0));
      const more = rest.length > 0 && h("li", `${plural(rest.length, "more frame")}: ${restBytes}`);
      const below = node.children.length > 0 && h("ul", shown.map(item), more);
      return h("li", h("span", this.sentence(node)), below);
    };
    return h("ul", item(this.zoom));
  }
}
