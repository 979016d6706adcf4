// What the reader has chosen. Views never call each other: they change this, and watch it.

export const state = {
  process: undefined,
  /** One of the process's memories; null if it has none. */
  memory: undefined,
  /** {kind: "peak" | "end" | "failure" | "time", label, column, timeNs, index of a failure} */
  moment: undefined,
  /** The index in memory.sites of the site that is picked out in every view, or null. */
  site: null,
  /** {from, to} on the time axis: what is shown, or null for all; and what is being dragged out. */
  zoom: null,
  brush: null,
  /** "light" or "dark" */
  theme: "light",
};

const watchers = [];

/** Calls `react` after each change of any of these keys, the first one included. */
export function watch(keys, react) {
  watchers.push({ keys, react });
}

export function update(changes) {
  const changed = Object.keys(changes).filter((key) => state[key] !== changes[key]);
  Object.assign(state, changes);
  for (const { keys, react } of watchers) {
    if (keys.some((key) => changed.includes(key))) react();
  }
}
