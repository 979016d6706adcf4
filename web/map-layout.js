// Segments laid out like words in a paragraph, all to one scale, and what is inside each.

import { clamp } from "./canvas.js";
import { lastAtMost } from "./data.js";

const PIECE_FIELDS = 5;
/** The map may take this much height, unless its thinnest rows need more. */
const MAP_HEIGHT_PX = 420;

/** Calls `visit(offset, span, bytes, blocks, site)` for each piece, and with no blocks for a hole. */
export function forEachPart(segment, visit) {
  const pieces = segment.pieces ?? [];
  let end = 0;
  for (let at = 0; at < pieces.length; at += PIECE_FIELDS) {
    const offset = pieces[at];
    if (offset > end) visit(end, offset - end, 0, 0, null);
    visit(offset, pieces[at + 1], pieces[at + 2], pieces[at + 3], pieces[at + 4]);
    end = Math.max(end, offset + pieces[at + 1]);
  }
  if (segment.pieces && end < segment.bytes) visit(end, segment.bytes - end, 0, 0, null);
}

/** Pieces and holes by offset; none if their places are unknown. */
export function partsOf(segment) {
  if (!segment.parts) {
    segment.parts = [];
    forEachPart(segment, (offset, span, bytes, blocks, site) => {
      segment.parts.push({ offset, span, bytes, blocks, site });
    });
  }
  return segment.parts;
}

export function partAt(segment, offset) {
  const parts = partsOf(segment);
  return parts[lastAtMost(parts.length, (i) => parts[i].offset, offset)] ?? null;
}

/** What is inside an opaque segment is unknown, so none of it counts as free. */
export function freeBytesOf(segment) {
  return segment.kind === "pool" ? segment.bytes - segment.allocated_bytes : 0;
}

/** `holes` are the sizes of those that are drawn, largest first. */
export function surveyHoles(map) {
  const holes = [];
  let freeBytes = 0;
  let largest = null;
  let isPlaced = true;
  for (const segment of map.segments.filter(({ kind }) => kind === "pool")) {
    freeBytes += freeBytesOf(segment);
    isPlaced &&= segment.pieces !== null;
    if (segment.largest_hole_bytes > (largest?.largest_hole_bytes ?? 0)) largest = segment;
    forEachPart(segment, (_offset, span, _bytes, blocks) => blocks || holes.push(span));
  }
  return { holes: Float64Array.from(holes).sort().reverse(), freeBytes, largest, isPlaced };
}

function flowSegments(segments, width, scale, gap, minWidth) {
  const strips = [];
  let x = 0;
  let row = 0;
  for (const segment of segments) {
    const length = Math.max(minWidth, segment.bytes * scale);
    const bytesPerPx = segment.bytes / length;
    for (let done = 0; length - done > 0.01; ) {
      // A short segment is easier to read whole, and a sliver of a long one is not worth a strip.
      const wanted = length < width / 6 ? length : Math.min(length - done, 8);
      if (x > 0 && x + wanted > width + 0.01) [x, row] = [0, row + 1];
      const taken = Math.min(length - done, width - x);
      strips.push({ segment, x, row, width: taken, offset: done * bytesPerPx, bytesPerPx });
      done += taken;
      x += taken;
    }
    x += gap;
  }
  return strips;
}

/** Strips {segment, x, row, width, offset, bytesPerPx}: one for each row that a segment is in. */
export function layOutMap(segments, width) {
  const [gap, minWidth] = segments.length > 600 ? [1, 2] : [3, 4];
  const bytes = segments.reduce((sum, segment) => sum + segment.bytes, 0);
  const parts = segments.reduce((sum, { pieces }) => sum + (pieces?.length ?? 0) / PIECE_FIELDS, 0);
  const fewestRows = segments.length > 1 ? 3 : 1;
  const wantedPx = Math.max(segments.length * 40, parts * (segments.length > 1 ? 10 : 40));
  const wantedRows = clamp(Math.ceil(wantedPx / width), fewestRows, 12);
  // At least half of the room is to scale, however many segments need their least width.
  const fixedPx = segments.length * (gap + minWidth);
  const rows = Math.max(wantedRows, Math.ceil((2 * fixedPx) / width));
  const roomPx = segments.length > 1 ? rows * width * 0.97 - fixedPx : rows * width;
  const strips = flowSegments(segments, width, roomPx / (bytes || 1), gap, minWidth);
  const usedRows = (strips.at(-1)?.row ?? 0) + 1;
  const pitch = clamp(Math.floor(MAP_HEIGHT_PX / usedRows), 5, 36);
  const rowHeight = pitch - (pitch > 14 ? 5 : 1);
  const rowBytes = (width * bytes) / roomPx;
  return { strips, width, pitch, rowHeight, rowBytes, height: usedRows * pitch };
}

/** The strip at a point, or the one before it in the row if the point is in a gap. */
export function stripAt({ strips, width, pitch }, x, y) {
  const row = Math.floor(y / pitch);
  const position = (strip) => strip.row * width + strip.x;
  const strip = strips[lastAtMost(strips.length, (i) => position(strips[i]), row * width + x)];
  return strip?.row === row && x <= strip.x + strip.width + 3 ? strip : null;
}

/** The rectangles of a segment, or of one of its parts. */
export function shapesOf(layout, segment, part) {
  const { offset, span } = part ?? { offset: 0, span: segment.bytes };
  return layout.strips
    .filter((strip) => strip.segment === segment)
    .flatMap(({ x, row, width, offset: start, bytesPerPx }) => {
      const left = Math.max(0, (offset - start) / bytesPerPx);
      const right = Math.min(width, (offset + span - start) / bytesPerPx);
      const shape = [x + left, row * layout.pitch, Math.max(2, right - left), layout.rowHeight];
      return right > left ? [shape] : [];
    });
}
