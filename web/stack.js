// A call stack, as text.

import { page, stackFrames } from "./data.js";
import { h } from "./dom.js";
import { plural } from "./format.js";

const STACK_CUTS = {
  too_deep: "… the stack was deeper than is recorded",
  unwalkable: "… the rest could not be unwound",
};

/** Innermost first. Frames beyond `depth` are folded away. */
export function stackList(stack, depth = Infinity) {
  const { callee, autograd_node, stack_cut } = page.stacks[stack] ?? {};
  const note = (text) => h("li.muted", h("code", text));
  const rows = stackFrames(stack).map((frame) =>
    h("li", { title: frame.file ?? frame.module }, h("code", frame.label)),
  );
  if (!rows.length) rows.push(note("No stack was recorded."));
  if (autograd_node) rows[0].append(h("code.muted", `, backward in ${autograd_node}`));
  else if (callee) rows[0].append(h("code.muted", `, calling ${callee}`));
  if (stack_cut) rows.push(note(STACK_CUTS[stack_cut] ?? "…"));
  if (rows.length <= depth + 1) return h("ol.stack", rows);
  const outer = rows.splice(depth);
  const summary = h("summary.muted", plural(outer.length, "more frame"));
  return [h("ol.stack", rows), h("details", summary, h("ol.stack", outer))];
}

/** What tells a stack from others of the same label: its first frame that one of them lacks. */
export function distinction(stack, others) {
  const label = page.stacks[stack]?.label;
  const twins = others.filter((other) => other !== stack && page.stacks[other]?.label === label);
  const theirs = twins.map(stackFrames);
  const own = stackFrames(stack).find((frame, depth) =>
    theirs.some((frames) => frames[depth]?.label !== frame.label),
  );
  return own ? ` from ${own.label}` : "";
}
