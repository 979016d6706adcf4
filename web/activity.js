// The totals behind the lanes: each device's time, its longest work, and the peak in each range.

import { h } from "./dom.js";
import { formatBytes, formatCount, formatDuration, formatShare, plural } from "./format.js";

const TOP_ENTRIES = 20;

/** The report's activity on a memory's device; on all of them for a memory that is on none. */
export function activityOf(process, memory) {
  const all = process.report.activity ?? [];
  const own = memory?.report;
  const matching = all.filter((activity) =>
    own?.device_uuid && activity.device_uuid
      ? activity.device_uuid === own.device_uuid
      : activity.device === own?.device && activity.runtime === own?.runtime,
  );
  return matching.length ? matching : all;
}

/** The first column is a name, and the others figures. */
function foldedTable(summary, titles, rows) {
  const cells = (tag, [name, ...figures]) =>
    h(
      "tr",
      h(tag, name),
      figures.map((text) => h(`${tag}.number`, text)),
    );
  const body = rows
    .slice(0, TOP_ENTRIES)
    .map(([name, ...rest]) => cells("td", [h("code", name), ...rest]));
  const table = h("table", h("thead", cells("th", titles)), h("tbody", body));
  const more =
    rows.length > TOP_ENTRIES && h("p.hint", "These are the first. --json has them all.");
  return h("details.totals", h("summary", summary), table, more);
}

function deviceTotals(activity) {
  const { kernels, copies, memsets, span_ns, useful_ns, communication_ns, idle_ns } = activity;
  const count = (n, one, many) => (n == null ? `${many} not traced` : plural(n, one, many));
  const share = (ns, name) => ns != null && `${formatShare(ns, span_ns)} ${name}`;
  const counts = [
    count(kernels, "kernel", "kernels"),
    count(copies, "copy", "copies"),
    count(memsets, "memset", "memsets"),
  ];
  const shares = [
    share(useful_ns, "useful"),
    share(communication_ns, "communication"),
    share(idle_ns, "idle"),
  ];
  const device = [activity.runtime, "device", activity.device].filter((word) => word != null);
  const works = [...activity.top_kernels, ...activity.top_copies, ...activity.top_memsets]
    .sort((a, b) => b.total_ns - a.total_ns)
    .map((work) => [
      work.name ?? work.direction?.replaceAll("_", " ") ?? "unnamed",
      formatCount(work.count),
      formatDuration(work.total_ns),
    ]);
  return foldedTable(
    [
      h("strong", `${device.join(" ")}: `),
      `${counts.join(", ")} in ${formatDuration(span_ns)}. ${shares.filter(Boolean).join(", ")}`,
    ],
    ["Work", "Count", "Time"],
    works,
  );
}

function rangeTotals(ranges) {
  const rows = ranges.map((range) => [
    range.name,
    formatCount(range.entries),
    formatBytes(range.peak_allocated_bytes),
    (range.net_bytes > 0 ? "+" : "") + formatBytes(range.net_bytes),
  ]);
  return foldedTable(
    h("strong", "Memory by range"),
    ["Range", "Times", "Peak", "Left behind"],
    rows,
  );
}

export function activitySummary(process, memory) {
  const undrawn = process.spans_omitted;
  return [
    undrawn > 0 &&
      h("p.hint", `Not drawn: ${plural(undrawn, "range or piece", "ranges or pieces")} of work.`),
    activityOf(process, memory).map(deviceTotals),
    memory?.report.ranges.length > 0 && rangeTotals(memory.report.ranges),
  ];
}
