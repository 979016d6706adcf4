// What a map of segments shows, in words and figures.

import { siteColorName, siteLabel, stackFrames, stackLabel } from "./data.js";
import { h, swatch } from "./dom.js";
import { formatBytes, formatCount, formatShare, known, plural, UNKNOWN } from "./format.js";
import { forEachPart, freeBytesOf } from "./map-layout.js";

/** Smaller holes are not marked off in the bar of all holes, where their lines would run together. */
const MIN_HOLE_SHARE = 0.01;
const MAX_LISTED_SEGMENTS = 100;

export function hasPools(map) {
  return map.segments.some(({ kind }) => kind !== "block");
}

export function whyNoSegments(map) {
  if (!map) return "This trace records no allocation in this memory, so there is nothing to map.";
  if (map.hidden_bytes) {
    const size = formatBytes(map.hidden_bytes);
    return `A pool had ${size} cached, but this trace has only its totals and not its segments, so its holes are unknown.`;
  }
  if (map.unplaced_bytes) {
    const size = formatBytes(map.unplaced_bytes);
    return `${size} was in blocks whose segments are not in this trace, so the holes between them are unknown.`;
  }
  if (!map.segments.length) return "Nothing was reserved at this moment.";
  return "This trace has no segments for this memory. Its blocks came straight from the driver or the system, or from an allocator that did not tell of its segments, so the holes between them are unknown.";
}

export function summarizeMap(map, { holes, freeBytes, largest, isPlaced }, when) {
  const bytes = map.segments.reduce((sum, segment) => sum + segment.bytes, 0);
  const total = [
    h("b", formatBytes(bytes)),
    ` in ${plural(map.segments.length, "segment")} at ${when}`,
  ];
  if (!freeBytes) {
    const isOpaque = map.segments.some(({ kind }) => kind === "opaque");
    return [total, isOpaque ? ". A pool's inside cannot be seen." : ", with no holes."];
  }
  const free = [
    ". ",
    h("b", formatBytes(freeBytes)),
    ` (${formatShare(freeBytes, bytes)}) is free`,
  ];
  if (!isPlaced) return [total, free, ". The trace does not say where every block lies."];
  const count = `${map.grain_bytes ? "at least " : ""}${plural(holes.length, "hole")}`;
  const most = h("b", formatBytes(largest.largest_hole_bytes));
  return [total, free, ` in ${count}, the largest of `, most, "."];
}

/** What the map leaves out. */
export function mapCaveats({ omitted, unplaced_bytes, hidden_bytes, grain_bytes }) {
  return [
    omitted.segments &&
      `Left out: the ${plural(omitted.segments, "smallest segment")}, of ${formatBytes(omitted.bytes)} with ${formatBytes(omitted.allocated_bytes)} in use.`,
    unplaced_bytes && `${formatBytes(unplaced_bytes)} more was allocated in no known segment.`,
    hidden_bytes &&
      `${formatBytes(hidden_bytes)} more was reserved by pools that show only totals.`,
    grain_bytes &&
      `Blocks within ${formatBytes(grain_bytes)} of each other are drawn as one, as high as they are dense.`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** The failed request beside the room that there was, to one scale. A line marks its size. */
export function requestBars(failure, map, { holes, freeBytes, largest, isPlaced }) {
  const isMapped = isPlaced && map.segments.some(({ kind }) => kind === "pool");
  const isWhole = isMapped && !map.omitted.segments && !map.hidden_bytes;
  const largestBytes = isMapped
    ? (largest?.largest_hole_bytes ?? 0)
    : known(failure.largest_free_bytes);
  const allBytes = isWhole ? freeBytes : known(failure.cached_bytes);
  const poolRows = [
    ["Largest hole", largestBytes, "hole"],
    ["All holes together", allBytes, "hole", holes],
  ];
  const rows = [
    ["Failed request", failure.requested_bytes, "request"],
    ...(hasPools(map) || allBytes ? poolRows : []),
    ["Free on the device", known(failure.free_bytes), "free"],
  ];
  const fullBytes = Math.max(1, ...rows.map(([, bytes]) => bytes ?? 0));
  const percent = (bytes, whole = fullBytes) => `${(100 * bytes) / whole}%`;
  const row = ([label, bytes, kind, parts = []]) => {
    const marked = [...parts.filter((part) => part >= fullBytes * MIN_HOLE_SHARE)];
    const divisions = marked.map((part) => h("i", { style: { width: percent(part, bytes) } }));
    const bar = bytes > 0 && h(`.amount.${kind}`, { style: { width: percent(bytes) } }, divisions);
    const request = failure.requested_bytes;
    const mark = request > 0 && h(".mark", { style: { left: percent(request) } });
    const figure = h("td.number", formatBytes(bytes));
    return h("tr", h("th", { scope: "row" }, label), figure, h("td", h(".track", bar, mark)));
  };
  return h("table.request-bars", { "aria-label": "The request, and the room" }, rows.map(row));
}

export function mapLegend(memory, segments, stressesHoles) {
  const hole = h("span", h("span.swatch.hole"), "hole");
  if (stressesHoles) return [hole, h("span", swatch("var(--shared)"), "in use")];
  const sites = new Set();
  for (const segment of segments) {
    forEachPart(segment, (_offset, _span, _bytes, blocks, site) => blocks && sites.add(site));
  }
  const isColored = (site) => siteColorName(memory, site) !== "other";
  const colored = memory.bands.map(({ site }) => site).filter((s) => sites.has(s) && isColored(s));
  const entry = (name, label) => h("span", { title: label }, swatch(`var(--${name})`), label);
  return [
    hole,
    colored.map((site) => entry(siteColorName(memory, site), siteLabel(memory, site))),
    sites.size > colored.length && entry("other", "other sites"),
  ];
}

function segmentTitle({ kind, bytes, address }) {
  const what = kind === "block" ? "Driver's block" : "Segment";
  return `${what} of ${formatBytes(bytes)}${address ? ` at ${address}` : ""}`;
}

/** Lines of text, the first being a title. */
export function describeSegment(segment) {
  const { kind, allocated_bytes, blocks, largest_hole_bytes, heap, stream, stack } = segment;
  const used = `${formatBytes(allocated_bytes)} in ${plural(blocks, "block")}`;
  const hole = largest_hole_bytes ? `, largest hole ${formatBytes(largest_hole_bytes)}` : "";
  return [
    segmentTitle(segment),
    kind === "pool" && `${used}, ${formatBytes(freeBytesOf(segment))} free${hole}`,
    kind === "opaque" && "A pool whose inside cannot be seen",
    [heap, stream && `stream ${stream}`].filter(Boolean).join(", "),
    stackFrames(stack).length > 0 && kind !== "block" && `Reserved in ${stackLabel(stack)}`,
  ].filter(Boolean);
}

export function describePart(memory, { offset, span, bytes, blocks, site }) {
  const place = `at offset ${formatBytes(offset)}`;
  if (!blocks) return [`Hole of ${formatBytes(span)} ${place}`];
  if (blocks === 1) return [`Block of ${formatBytes(bytes)} ${place}`, siteLabel(memory, site)];
  const title = `${plural(blocks, "block")} of ${formatBytes(bytes)} in all, ${place}`;
  return [title, `The largest is from ${siteLabel(memory, site)}`];
}

export function segmentTable(segments) {
  const listed = segments
    .toSorted((a, b) => freeBytesOf(b) - freeBytesOf(a) || b.bytes - a.bytes)
    .slice(0, MAX_LISTED_SEGMENTS);
  const row = (segment) => {
    const { kind, bytes, allocated_bytes, blocks, largest_hole_bytes } = segment;
    const inside = [
      formatBytes(allocated_bytes),
      formatCount(blocks),
      formatBytes(freeBytesOf(segment)),
      formatBytes(largest_hole_bytes),
    ];
    const cells = [formatBytes(bytes), ...(kind === "opaque" ? inside.fill(UNKNOWN) : inside)];
    const address = h("th", { scope: "row" }, segment.address ?? "a handle");
    return h(
      "tr",
      address,
      cells.map((cell) => h("td.number", cell)),
    );
  };
  const headings = ["Segment", "Size", "In use", "Blocks", "Free", "Largest hole"];
  const which = listed.length < segments.length ? `${listed.length} of ` : "";
  return h(
    "table",
    h("caption", `${which}${plural(segments.length, "segment")}, those with the most free first`),
    h(
      "thead",
      h(
        "tr",
        headings.map((heading) => h("th", { scope: "col" }, heading)),
      ),
    ),
    h("tbody", listed.map(row)),
  );
}
