// Where the flame graph's boxes go, and how they look.

import { fitText } from "./canvas.js";
import { color, inkOn } from "./colors.js";
import { siteColorName } from "./data.js";
import { formatBytes } from "./format.js";
import { outlineBox, outlineCursor } from "./outline.js";

export const FLAME_ROW_PX = matchMedia("(pointer: coarse)").matches ? 32 : 24;
/** Browsers refuse very tall canvases. Zooming shows what is deeper. */
const FLAME_MAX_ROWS = 40;
const FLAME_MAX_ANCESTORS = 6;
const FLAME_MIN_BOX_PX = 3;

/**
 * Boxes {node, x, width, row}, each before its children. A box with a `rest` instead of a node
 * stands for that parent's children from index `first`, which are too narrow to draw.
 */
export function layOutFlame(zoom, width) {
  const ancestors = zoom.lineage.slice(0, -1);
  ancestors.splice(1, Math.max(0, ancestors.length - FLAME_MAX_ANCESTORS));
  const boxes = ancestors.map((node, row) => ({ node, x: 0, width, row, isAncestor: true }));
  const scale = width / (zoom.bytes || 1);
  const place = (node, x, boxWidth, row) => {
    const isCut = row === FLAME_MAX_ROWS - 1 && node.children.length > 0;
    boxes.push({ node, x, width: boxWidth, row, isCut });
    if (isCut) return;
    let left = x;
    for (const [first, child] of node.children.entries()) {
      if (child.bytes * scale < FLAME_MIN_BOX_PX) {
        const bytes = node.children.slice(first).reduce((sum, small) => sum + small.bytes, 0);
        boxes.push({ rest: node, first, bytes, x: left, width: bytes * scale, row: row + 1 });
        return;
      }
      place(child, left, child.bytes * scale, row + 1);
      left += child.bytes * scale;
    }
  };
  place(zoom, 0, width, ancestors.length);
  return boxes;
}

/** A box of one site has that site's colour. One that several share is neutral. */
function flameFill(memory, { node, isAncestor }) {
  if (!node?.parent || isAncestor || node.isFold || node.sites.length > 1) return color("shared");
  return color(siteColorName(memory, node.sites[0].site));
}

function drawFlameLabel(context, box, y, ink) {
  const { node, isCut } = box;
  const name = node ? node.call.name : `${box.rest.children.length - box.first} smaller`;
  const size = formatBytes((node ?? box).bytes) + (isCut ? " ▾" : "");
  const middle = y + FLAME_ROW_PX / 2;
  const widthOf = (text) => context.measureText(text.slice(0, 400)).width;
  const room = box.width - 10;
  // A line number tells the calls of one function apart, so it is kept when the file is not.
  const place = node?.call.place ?? "";
  const texts = [`${name}  ${place}`, name + (place.match(/:\d+$/)?.[0] ?? "")];
  const sizeWidth = widthOf(size) + 10;
  const hasSize = room - sizeWidth >= Math.min(widthOf(texts[1]), 200);
  const textRoom = hasSize ? room - sizeWidth : room;
  const text = texts.find((candidate) => widthOf(candidate) <= textRoom);
  context.fillStyle = ink;
  // In C++, namespaces would fill the box and say the least.
  const shortName = name.replace(/^(\w+::)+(?=\w+::)/, "");
  context.fillText(text ?? fitText(context, shortName, textRoom), box.x + 5, middle);
  if (hasSize) context.fillText(size, box.x + textRoom + 14, middle);
}

/** `isLit(box)` is null if nothing is being looked for. Otherwise the rest of the boxes fade. */
export function drawFlame(context, memory, boxes, isLit, cursor) {
  for (const box of boxes) {
    const y = box.row * FLAME_ROW_PX;
    const shape = [box.x, y, Math.max(1, box.width - 1), FLAME_ROW_PX - 1];
    const lit = isLit?.(box);
    const isFaded = isLit ? !lit : box.isAncestor;
    const fill = isFaded ? color("wash") : flameFill(memory, box);
    context.fillStyle = fill;
    context.fillRect(...shape);
    if (lit) outlineBox(context, shape, color("text"), 1);
    if (box.width > 30) drawFlameLabel(context, box, y, isFaded ? color("muted") : inkOn(fill));
    if (box.node && box.node === cursor) outlineCursor(context, shape);
  }
}
