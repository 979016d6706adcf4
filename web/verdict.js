// A failed allocation: why it failed, what to try, and where it was asked for.

import { formatTime } from "./data.js";
import { h } from "./dom.js";
import { formatBytes, formatFigure, plural, provenance } from "./format.js";
import { stackList } from "./stack.js";

const EARLIER_FAILURES = 20;

function circumstances(process, failure) {
  return [
    failure.heap && `from ${failure.heap}`,
    failure.time_ns != null && `at ${formatTime(process, failure.time_ns)}`,
    failure.range && `during “${failure.range}”`,
    failure.error && `(${failure.error})`,
  ]
    .filter(Boolean)
    .join(" ");
}

function requestText(failure) {
  return failure.requested_bytes == null ? "an unknown size" : formatBytes(failure.requested_bytes);
}

function failureFigures(failure) {
  const entry = (name, text, title) => h("div", { title }, h("dt", name), h("dd", text));
  const observed = (name, figure) => entry(name, formatFigure(figure), provenance(figure));
  return h(
    "dl.figures",
    entry("Allocated", formatBytes(failure.allocated_bytes)),
    observed("Cached", failure.cached_bytes),
    observed("Largest free piece", failure.largest_free_bytes),
    observed("Free", failure.free_bytes),
    observed("Other processes", failure.other_processes_bytes),
  );
}

function replayAdvice(replay) {
  const fits = replay?.expandable_segments_fit;
  const outcome = fits ? "all fit" : "still do not all fit";
  return [
    fits != null && h("p", `Replayed with expandable segments, the recorded requests ${outcome}.`),
    replay?.command && h("p", "To compare allocators: ", h("code", replay.command)),
  ];
}

function otherFailures(process, memory, shown) {
  const others = memory.report.failures.filter((failure) => failure !== shown).reverse();
  const count = others.length + memory.report.failures_omitted + memory.omitted.failures;
  const listed = others.slice(0, EARLIER_FAILURES);
  const item = (failure) =>
    h(
      "li",
      h("strong", `${failure.verdict}: ${requestText(failure)} `),
      `${circumstances(process, failure)}. ${failure.explanation ?? ""}`,
      stackList(failure.stack, 1),
    );
  return (
    count > 0 &&
    h(
      "details.others",
      h("summary", plural(count, "other failure")),
      h("ul", listed.map(item), count > listed.length && h("li", "and earlier ones")),
    )
  );
}

export function verdictPanel(process, memory, failure) {
  return h(
    ".verdict",
    { id: "verdict" },
    h(
      "div",
      h("h2", `Out of memory: could not allocate ${requestText(failure)}`),
      h("p.muted", circumstances(process, failure)),
      h("p", h("strong.badge", failure.verdict.replace("_", " ")), failure.explanation),
      failure.remedy && h("p", h("strong", "What to try. "), failure.remedy),
      replayAdvice(failure.replay),
    ),
    h("div", failureFigures(failure), stackList(failure.stack, 3)),
    otherFailures(process, memory, failure),
  );
}
