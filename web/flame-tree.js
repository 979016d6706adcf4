// Live sites merged by their stacks. A node's children are made only when they are asked for,
// so the cost follows what is on the screen and not the size of the trace.

import { page, siteLabel, stackFrames } from "./data.js";
import { plural } from "./format.js";

/** A run of calls with no branch is folded if this many follow its first, except for its last. */
const FOLD_FROM_CALLS = 8;
const CALLS_AFTER_FOLD = 3;

const CUT_NAMES = { too_deep: "deeper callers left out", unwalkable: "unknown callers" };

const knownCalls = new Map();
const callsOfFrames = new Map();

/** What a box is named after. Calls that read the same are the same object. */
function internCall(name, place = "", path = "") {
  const key = `${name}\0${place}\0${path}`;
  if (!knownCalls.has(key)) {
    const label = place ? `${name} (${place})` : name;
    knownCalls.set(key, { name, place, path, label, searchText: `${label} ${path}`.toLowerCase() });
  }
  return knownCalls.get(key);
}

function callOfFrame(frame) {
  if (!callsOfFrames.has(frame)) {
    const path = frame.file ?? frame.module ?? "";
    // Offsets would split a function that has no lines into boxes that look alike.
    const place = path.split("/").at(-1) + (frame.file && frame.line ? `:${frame.line}` : "");
    const call = frame.function
      ? internCall(frame.function, place, path)
      : internCall(frame.label, "", path);
    callsOfFrames.set(frame, call);
  }
  return callsOfFrames.get(frame);
}

/** Outermost first, and never empty. */
function callsOfSite(memory, index) {
  const site = memory.sites[index];
  if (!site.calls) {
    const { stack_cut, autograd_node, callee } = page.stacks[site.stack] ?? {};
    const named = (...names) => names.filter(Boolean).map((name) => internCall(name));
    const frames = stackFrames(site.stack).map(callOfFrame).reverse();
    site.calls = [...named(CUT_NAMES[stack_cut]), ...frames, ...named(autograd_node, callee)];
    if (!site.calls.length) site.calls = named(siteLabel(memory, index));
  }
  return site.calls;
}

export class FlameNode {
  /** `live` is liveAt()'s. */
  static root(memory, live, isInverted) {
    const sites = live.map(({ site, bytes, blocks }) => {
      return { site, bytes, blocks, calls: callsOfSite(memory, site) };
    });
    return new FlameNode({ isInverted }, internCall("all"), sites, 0);
  }

  /** `sites` are largest first, and share their first `used` calls. */
  constructor(parent, call, sites, used) {
    this.isInverted = parent.isInverted;
    this.parent = parent instanceof FlameNode ? parent : null;
    this.depth = this.parent ? parent.depth + 1 : 0;
    this.call = call;
    this.sites = sites;
    this.used = used;
    this.bytes = sites.reduce((sum, site) => sum + site.bytes, 0);
    this.blocks = sites.reduce((sum, site) => sum + site.blocks, 0);
    this.isFold = false;
    this.mayFold = this.parent !== null;
    this.branches = null;
  }

  callAt({ calls }, index) {
    return calls[this.isInverted ? calls.length - 1 - index : index];
  }

  /** The calls that this box stands for: one, unless it is a fold. */
  get calls() {
    const first = this.parent?.used ?? 0;
    return Array.from({ length: this.used - first }, (_, i) =>
      this.callAt(this.sites[0], first + i),
    );
  }

  /** Largest first. */
  get children() {
    this.branches ??= this.fold() ?? this.split();
    return this.branches;
  }

  fold() {
    if (!this.mayFold) return null;
    const isShared = (index) => {
      const call = this.callAt(this.sites[0], index);
      return call && this.sites.every((site) => this.callAt(site, index) === call);
    };
    let run = 0;
    while (isShared(this.used + run)) run++;
    if (run < FOLD_FROM_CALLS) return null;
    const count = run - CALLS_AFTER_FOLD;
    const call = internCall(`… ${plural(count, "more frame")}`);
    return [
      Object.assign(new FlameNode(this, call, this.sites, this.used + count), { isFold: true }),
    ];
  }

  split() {
    const groups = new Map();
    for (const site of this.sites) {
      const call = this.callAt(site, this.used);
      if (!call) continue;
      if (!groups.has(call)) groups.set(call, []);
      groups.get(call).push(site);
    }
    const children = [...groups].map(
      ([call, sites]) => new FlameNode(this, call, sites, this.used + 1),
    );
    const continuesRun = this.parent && children[0]?.sites.length === this.sites.length;
    if (continuesRun) children[0].mayFold = false;
    return children.sort((a, b) => b.bytes - a.bytes);
  }

  /** Replaces this fold with its frames, and returns the first of them. */
  unfold() {
    this.parent.branches = this.parent.split();
    return this.parent.branches[0];
  }

  /** A node for some children alone, so that they can be zoomed into together. */
  group(children) {
    const sites = children.flatMap((child) => child.sites).sort((a, b) => b.bytes - a.bytes);
    const call = internCall(plural(children.length, "small frame"));
    return Object.assign(new FlameNode(this, call, sites, this.used), { mayFold: false });
  }

  /** From the root to this node. */
  get lineage() {
    const nodes = [];
    for (let node = this; node; node = node.parent) nodes.push(node);
    return nodes.reverse();
  }

  /** The deepest node on the way to where `other` is in its own tree. */
  follow(other) {
    let node = this;
    for (const { call } of other.lineage.slice(1)) {
      const child = node.children.find((candidate) => candidate.call === call);
      if (!child) break;
      node = child;
    }
    return node;
  }

  /** The calls that contain a text, and the sites that have one. No byte is counted twice. */
  search(text) {
    const wanted = text.toLowerCase();
    const calls = new Set([...knownCalls.values()].filter((c) => c.searchText.includes(wanted)));
    const sites = this.sites.filter((site) => site.calls.some((call) => calls.has(call)));
    return { calls, sites, bytes: sites.reduce((sum, site) => sum + site.bytes, 0) };
  }

  /** The first node on a site's stack that has one of these calls. */
  find(site, calls) {
    let node = this;
    while (!node.calls.some((call) => calls.has(call))) {
      node = node.children.find((child) => child.sites.includes(site));
    }
    return node;
  }
}
