// What the page opens on: any verdict, the peak, who held it, what grows, and the account.

import { accountTable } from "./account.js";
import { isFatal } from "./bar.js";
import { formatTime, page, stackLabel } from "./data.js";
import { fill, h } from "./dom.js";
import {
  capitalize,
  formatAllocated,
  formatBytes,
  formatCount,
  formatFigure,
  formatShare,
  known,
  plural,
  provenance,
} from "./format.js";
import { distinction } from "./stack.js";
import { state, update, watch } from "./state.js";
import { verdictPanel } from "./verdict.js";

const TOP_SITES = 5;
const TOP_SITES_BESIDE_GROWTH = 3;

function tile(id, name, text, note, title) {
  return h(".tile", { id, title }, h("dt", name), h("dd.big", text), h("dd.muted", note));
}

function figureTile(id, name, figure, note) {
  const text = id === "peak" ? formatAllocated(state.memory, figure) : formatFigure(figure);
  return tile(id, name, text, figure.reason ?? note, provenance(figure));
}

function answerTiles(process, { report }) {
  const { capacity_bytes: capacity, peak_reserved_bytes: reserved } = report;
  const when = [
    report.peak_time_ns != null && `at ${formatTime(process, report.peak_time_ns)}`,
    report.peak_range && `during “${report.peak_range}”`,
  ];
  const share = capacity
    ? `${formatShare(known(reserved), capacity)} of the device's ${formatBytes(capacity)}`
    : "in use, or cached by pools";
  const sawTheEnd = process.report.complete && !process.report.excerpt;
  const atEnd = `reserved: ${formatFigure(report.final_reserved_bytes)}`;
  return h(
    "dl.tiles",
    figureTile(
      "peak",
      "Peak allocated",
      report.peak_allocated_bytes,
      when.filter(Boolean).join(", "),
    ),
    figureTile("reserved", "Peak reserved", reserved, share),
    figureTile(
      "final",
      sawTheEnd && !report.reclaimed_bytes ? "Never freed" : "Live at the end",
      report.final_allocated_bytes,
      report.reclaimed_bytes
        ? `a teardown reclaimed ${formatBytes(report.reclaimed_bytes)}`
        : atEnd,
    ),
    tile(
      "allocations",
      "Allocations",
      formatCount(report.allocations),
      report.frees == null ? "the trace is of one moment" : plural(report.frees, "free"),
    ),
  );
}

/** A few of the report's sites, each a button that shows it in the table. */
function siteList(memory, id, title, sites, figureOf) {
  const top = sites.slice(0, memory.report.growth.length ? TOP_SITES_BESIDE_GROWTH : TOP_SITES);
  const stacks = top.map((site) => site.stack);
  const item = (entry) => {
    const site = memory.sites.findIndex((other) => other.stack === entry.stack);
    const show = () => {
      update({ site });
      document.querySelector("#sites [aria-expanded=true]")?.focus();
    };
    const label = h(
      "code",
      stackLabel(entry.stack),
      h("span.muted", distinction(entry.stack, stacks)),
    );
    return h(
      "li",
      h("strong.number", formatBytes(entry.bytes)),
      h("span.muted", figureOf(entry)),
      site < 0 ? label : h("button.link", { onclick: show }, label),
    );
  };
  return top.length > 0 && h("div", { id }, h("h3", title), h("ul.holders", top.map(item)));
}

function growthRate(site) {
  if (site.bytes_per_step != null) return `+${formatBytes(site.bytes_per_step)} a step`;
  if (site.bytes_per_second != null) return `+${formatBytes(site.bytes_per_second)}/s`;
  return plural(site.blocks, "block");
}

function holderLists(memory) {
  const { report } = memory;
  const share = (site) => formatShare(site.bytes, known(report.peak_allocated_bytes));
  const blocks = (site) => plural(site.blocks, "block");
  return h(
    ".lists",
    siteList(memory, "holders", "Held at the peak", report.at_peak, share),
    siteList(memory, "growth", "Growing, by where it was allocated", report.growth, growthRate),
    siteList(memory, "freed-twice", "Freed twice", report.freed_twice, blocks),
  );
}

function memoryNotes({ report }) {
  return [
    ...report.opaque_pools.map(
      ({ library, peak_bytes, remedy }) =>
        `${library}'s pool took up to ${formatBytes(peak_bytes)}, and cannot be seen into. ${remedy ?? ""}`,
    ),
    report.recovered_failures &&
      `Pools recovered from ${plural(report.recovered_failures, "failed allocation")}.`,
    report.unknown_frees &&
      `Misuse: ${plural(report.unknown_frees, "free")} of an address that held no block.`,
  ];
}

/** All that makes the figures less than the whole truth. */
function caveats(process, memory) {
  const unlisted = process?.omitted.warnings;
  const texts = [
    ...page.report.warnings,
    ...(process?.report.warnings ?? []),
    unlisted && `${plural(unlisted, "more warning")} did not fit in this page.`,
    page.processes_omitted &&
      `${plural(page.processes_omitted, "process", "processes")} did not fit in this page.`,
    ...(memory ? memoryNotes(memory) : []),
  ].filter(Boolean);
  const list = (some) =>
    h(
      "ul.caveats",
      some.map((text) => h("li", capitalize(text))),
    );
  const rest = texts.splice(3);
  return [
    texts.length > 0 && list(texts),
    rest.length > 0 && h("details", h("summary", plural(rest.length, "more note")), list(rest)),
  ];
}

function answerHeading(process, memory) {
  const { host, events } = process.report;
  const facts = [memory?.label, memory?.report.device_name, host, plural(events, "event")];
  return h("header", h("h1", process.label), h("p.muted", facts.filter(Boolean).join(" · ")));
}

function answerBody(process, memory) {
  if (!memory) return h("p", "The trace holds no allocation.");
  const failure = memory.report.failures.findLast(isFatal);
  return [
    failure && verdictPanel(process, memory, failure),
    answerTiles(process, memory),
    h(".halves", holderLists(memory), accountTable(memory.report, failure)),
  ];
}

function jobCard() {
  const [title, ...lines] = page.job.trimEnd().split("\n");
  const body = lines.map((line) => line.slice(2)).join("\n");
  return h("section.card", { id: "job" }, h("h2", title), h("pre", body));
}

export function mountAnswer() {
  if (page.job) document.querySelector("main").append(jobCard());
  const section = h("section.card", { id: "answer" }, "The input holds no process.");
  document.querySelector("main").append(section);
  section.append(...caveats(null, null).filter(Boolean));
  watch(["process", "memory"], () => {
    const { process, memory } = state;
    fill(
      section,
      answerHeading(process, memory),
      answerBody(process, memory),
      caveats(process, memory),
    );
  });
}
