// How segments look. A hole is hatched, so that it never depends on colour.

import { fitText } from "./canvas.js";
import { color, inkOn } from "./colors.js";
import { lastAtMost, siteColorName, siteLabel } from "./data.js";
import { formatBytes } from "./format.js";
import { freeBytesOf, partsOf } from "./map-layout.js";
import { outlineBox } from "./outline.js";
import { state } from "./state.js";

/** Narrower blocks are drawn together, as high as the share of their span that they fill. */
const MAP_GRAIN_PX = 2;
/** With more, the outlines would hide what is inside them. */
const MAX_OUTLINED_STRIPS = 600;

function holePattern(context) {
  const tile = Object.assign(document.createElement("canvas"), { width: 12, height: 12 });
  const pen = tile.getContext("2d");
  pen.fillStyle = color("hole");
  pen.fillRect(0, 0, 12, 12);
  pen.strokeStyle = color("hole-line");
  pen.lineWidth = 1.5;
  pen.stroke(new Path2D("M-3 3l6-6M-3 15l18-18M9 15l6-6"));
  const pattern = context.createPattern(tile, "repeat");
  pattern.setTransform(new DOMMatrix().scale(0.5));
  return pattern;
}

/** Calls `visit(left, width, part)` along a strip, with no more parts than it has room for. */
function forEachCell(strip, visit) {
  const { segment, offset, bytesPerPx } = strip;
  const parts = partsOf(segment);
  const toPx = (at) => (at - offset) / bytesPerPx;
  const grainBytes = MAP_GRAIN_PX * bytesPerPx;
  let at = Math.max(
    0,
    lastAtMost(parts.length, (i) => parts[i].offset, offset),
  );
  while (at < parts.length && toPx(parts[at].offset) < strip.width) {
    const cell = { ...parts[at] };
    let largest = parts[at++];
    for (; cell.span < grainBytes && parts[at]?.span < grainBytes; at++) {
      const part = parts[at];
      if (part.bytes > largest.bytes) largest = part;
      cell.span += part.span;
      cell.bytes += part.bytes;
      cell.blocks += part.blocks;
    }
    cell.site = largest.site;
    const left = Math.max(0, toPx(cell.offset));
    visit(left, Math.min(strip.width, toPx(cell.offset + cell.span)) - left, cell);
  }
}

function drawMapLabel(context, [x, y, width, height], ink, size, name) {
  if (height < 16 || width < 48) return;
  const sizeWidth = context.measureText(size).width;
  if (sizeWidth > width - 5) return;
  const rest = name && width - sizeWidth > 70 ? fitText(context, name, width - sizeWidth - 20) : "";
  context.fillStyle = ink;
  context.fillText(`${size}  ${rest}`, x + 3, y + height / 2 + 0.5);
}

function drawHoleLabel(context, [x, y, width, height], bytes) {
  if (height < 16 || width < 56) return;
  const text = `${formatBytes(bytes)}${width > 96 ? " free" : ""}`;
  const textWidth = context.measureText(text).width + 6;
  if (textWidth > width - 2) return;
  context.fillStyle = color("hole");
  context.fillRect(x + (width - textWidth) / 2, y + height / 2 - 7, textWidth, 14);
  context.fillStyle = color("text");
  context.fillText(text, x + (width - textWidth) / 2 + 3, y + height / 2 + 0.5);
}

function blockFill({ memory, stressesHoles }, site) {
  const isFaded = state.site == null ? stressesHoles : site !== state.site;
  return color(isFaded ? "shared" : siteColorName(memory, site));
}

function drawBlock(context, look, [x, y, width, height], { span, bytes, blocks, site }) {
  const fill = blockFill(look, site);
  const filled = Math.min(height, (height * bytes) / span);
  // Whole pixels, or the hole behind would show through where two blocks meet.
  const left = Math.round(x);
  context.fillStyle = fill;
  context.fillRect(left, y + height - filled, Math.round(x + width) - left || 0.5, filled);
  if (width > 5 && x > 0) {
    context.fillStyle = color("card");
    context.fillRect(left, y + height - filled, 0.5, filled);
  }
  if (width < 48 || filled < height * 0.8) return;
  const name = blocks > 1 ? `in ${blocks} blocks` : siteLabel(look.memory, site);
  drawMapLabel(context, [x, y, width, height], inkOn(fill), formatBytes(bytes), name);
}

/** A segment whose blocks have no known places: all that can be shown is how full it is. */
function drawUnplaced(context, shape, { kind, bytes, allocated_bytes }) {
  const [x, y, width, height] = shape;
  const filled = kind === "opaque" ? height : (height * allocated_bytes) / bytes;
  context.fillStyle = color("shared");
  context.fillRect(x, y + height - filled, width, filled);
  const name = kind === "opaque" ? "inside unknown" : "places unknown";
  drawMapLabel(context, shape, color("text"), formatBytes(bytes), name);
}

/** `look` is {memory, stressesHoles}. Stressed holes are solid, among blocks of one pale colour. */
export function drawMap(context, look, { strips, pitch, rowHeight }) {
  const hatching = holePattern(context);
  for (const strip of strips) {
    const y = strip.row * pitch;
    const edge = Math.round(strip.x);
    const whole = [edge, y, Math.round(strip.x + strip.width) - edge, rowHeight];
    // Hatching cannot be made out in a sliver, and costs more than a plain fill.
    if (look.stressesHoles) context.fillStyle = color("hole-solid");
    else context.fillStyle = strip.width > 5 ? hatching : color("hole-sliver");
    if (freeBytesOf(strip.segment)) context.fillRect(...whole);
    if (!strip.segment.pieces) drawUnplaced(context, whole, strip.segment);
    forEachCell(strip, (left, width, cell) => {
      const shape = [strip.x + left, y, width, rowHeight];
      if (cell.blocks) drawBlock(context, look, shape, cell);
      else drawHoleLabel(context, shape, cell.span);
    });
    if (strips.length <= MAX_OUTLINED_STRIPS && strip.width > 4)
      outlineBox(context, whole, color("muted"), 1);
  }
}
