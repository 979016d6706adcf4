// The page's data (docs/formats/page-data.md), and the questions that views ask of it.

import { seriesName } from "./colors.js";
import { formatCount, formatDuration, plural } from "./format.js";

export const page = JSON.parse(document.getElementById("page-data").textContent);

// Each PROCESS and MEMORY gets its part of the JSON report as `report`.
page.processes.forEach((process, p) => {
  process.report = page.report.processes[p];
  process.memories.forEach((memory, m) => {
    memory.report = process.report.memories[m];
  });
});

/** The last index whose key is at most `value`, or -1. The keys must be in order. */
export function lastAtMost(length, keyAt, value) {
  let low = 0;
  for (let high = length; low < high; ) {
    const middle = (low + high) >>> 1;
    if (keyAt(middle) <= value) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** Innermost first. */
export function stackFrames(stack) {
  return stack == null ? [] : page.stacks[stack].frames.map((frame) => page.frames[frame]);
}

export function stackLabel(stack) {
  return page.stacks[stack]?.label || "no stack";
}

/** `site` indexes memory.sites, here and below. The last may be the sum of those left out. */
export function isRestSite(memory, site) {
  return memory.sites_omitted > 0 && site === memory.sites.length - 1;
}

export function siteLabel(memory, site) {
  if (isRestSite(memory, site)) return plural(memory.sites_omitted, "smaller site");
  return stackLabel(memory.sites[site].stack);
}

/** For color(), or for `var(--NAME)`. */
export function siteColorName(memory, site) {
  return seriesName(memory.bands.findIndex((band) => band.site === site));
}

/** Whether there is anything to chart. `memory` may be null. */
export function hasHistory(memory) {
  return memory?.report.allocations != null && memory.columns.start_ns.length > 0;
}

export function formatTime(process, time) {
  if (process.has_times || time == null) return formatDuration(time);
  return `event ${formatCount(Math.round(time))}`;
}

/** The values of state.moment that have a name: the peak, the end, then each failure. */
export function namedMoments(memory) {
  const at = (kind, label, column, index = null) => {
    return { kind, label, column, index, timeNs: memory.columns.time_ns[column] ?? null };
  };
  const failures = memory.report.failures;
  const first = memory.report.failures_omitted + memory.omitted.failures + 1;
  memory.namedMoments ??= [
    at("peak", "the peak", memory.peak_column),
    at("end", "the end", memory.end_column),
    ...failures.map((failure, index) => {
      const label = failures.length > 1 ? `failure ${first + index}` : "the failure";
      const moment = at("failure", label, memory.failure_columns[index], index);
      return { ...moment, timeNs: failure.time_ns ?? moment.timeNs };
    }),
  ];
  return memory.namedMoments;
}

function momentIndex(memory, column) {
  return lastAtMost(memory.moments.length, (i) => memory.moments[i].column, column);
}

/** The moment nearest to a column whose sites are known. */
export function momentNear(process, memory, wanted) {
  const before = Math.max(0, momentIndex(memory, wanted));
  const [a, b = a] = memory.moments.slice(before, before + 2).map((moment) => moment.column);
  const column = wanted - a <= b - wanted ? a : b;
  const timeNs = memory.columns.time_ns[column];
  return { kind: "time", label: formatTime(process, timeNs), column, index: null, timeNs };
}

/** [{site, bytes, blocks}], largest first; null if that moment was not kept. */
export function liveAt(memory, moment) {
  if (moment.column == null) return moment.kind === "failure" ? null : [];
  if (memory.live?.column === moment.column) return memory.live.sites;
  const bytes = new Float64Array(memory.sites.length);
  const blocks = new Float64Array(memory.sites.length);
  for (const { changes } of memory.moments.slice(0, momentIndex(memory, moment.column) + 1)) {
    for (let at = 0; at < changes.length; at += 3) {
      bytes[changes[at]] = changes[at + 1];
      blocks[changes[at]] = changes[at + 2];
    }
  }
  const sites = [];
  for (let site = 0; site < bytes.length; site++) {
    if (bytes[site] || blocks[site]) sites.push({ site, bytes: bytes[site], blocks: blocks[site] });
  }
  sites.sort((a, b) => b.bytes - a.bytes);
  memory.live = { column: moment.column, sites };
  return sites;
}

/** A site's bytes in each column, as of the latest moment whose sites are known. */
export function siteHistory(memory, site) {
  if (memory.history?.site === site) return memory.history.bytes;
  const bytes = new Float64Array(memory.columns.start_ns.length);
  let held = 0;
  memory.moments.forEach(({ column, changes }, index) => {
    for (let at = 0; at < changes.length; at += 3) {
      if (changes[at] === site) held = changes[at + 1];
    }
    bytes.fill(held, column, memory.moments[index + 1]?.column);
  });
  memory.history = { site, bytes };
  return bytes;
}
