// The bar at the top: which process and memory are shown, and in which theme.

import { namedMoments, page } from "./data.js";
import { fill, h } from "./dom.js";
import { formatAllocated, known } from "./format.js";
import { state, update, watch } from "./state.js";

/** Recoveries are not crashes. */
export function isFatal(failure) {
  return failure.verdict !== "recovered";
}

function ranOut(memory) {
  return memory?.report.failures.some(isFatal) ?? false;
}

function peakOf(memory) {
  return known(memory?.report.peak_allocated_bytes) ?? known(memory?.report.peak_reserved_bytes);
}

/** The first of the most interesting: one that ran out, else on a device, else the fullest. */
function foremost(items, memoryOf) {
  const onDevice = (memory) => ["device", "managed"].includes(memory?.report.space);
  const order = (a, b) =>
    ranOut(b) - ranOut(a) || onDevice(b) - onDevice(a) || (peakOf(b) ?? -1) - (peakOf(a) ?? -1);
  return [...items].sort((a, b) => order(memoryOf(a), memoryOf(b)))[0] ?? null;
}

function foremostMemory(process) {
  return foremost(process?.memories ?? [], (memory) => memory);
}

function showMemory(process, memory) {
  update({ process, memory, moment: memory && namedMoments(memory)[0], site: null, zoom: null });
}

export function showForemost() {
  const process = foremost(page.processes, foremostMemory);
  showMemory(process, foremostMemory(process));
}

function optionText(label, memory) {
  if (ranOut(memory)) return `${label} · out of memory`;
  const peak = memory?.report.peak_allocated_bytes;
  return peak ? `${label} · peak ${formatAllocated(memory, peak)}` : label;
}

function fillPicker(select, items, chosen, textOf) {
  const options = items.map((item) => h("option", textOf(item)));
  fill(select, options).selectedIndex = items.indexOf(chosen);
  select.parentNode.hidden = items.length < 2;
}

function themeButton() {
  const button = h("button.theme", {
    onclick: () => setTheme(state.theme === "light"),
  });
  const setTheme = (isDark) => {
    const theme = isDark ? "dark" : "light";
    document.documentElement.dataset.theme = theme;
    button.textContent = isDark ? "Light theme" : "Dark theme";
    update({ theme });
  };
  const preference = matchMedia("(prefers-color-scheme: dark)");
  preference.addEventListener("change", () => setTheme(preference.matches));
  setTheme(preference.matches);
  return button;
}

export function mountBar() {
  const processes = h("select", {
    id: "process",
    onchange: () => {
      const process = page.processes[processes.selectedIndex];
      showMemory(process, foremostMemory(process));
    },
  });
  const memories = h("select", {
    id: "memory",
    onchange: () => showMemory(state.process, state.process.memories[memories.selectedIndex]),
  });
  fill(
    document.getElementById("bar"),
    h("strong.brand", "vramscope"),
    h("label", { hidden: "" }, h("span.muted", "Process"), processes),
    h("label", { hidden: "" }, h("span.muted", "Memory"), memories),
    themeButton(),
  );
  watch(["process"], () => {
    const { process, memory } = state;
    document.title = `${process.label} · vramscope`;
    fillPicker(processes, page.processes, process, (p) => optionText(p.label, foremostMemory(p)));
    fillPicker(memories, process.memories, memory, (m) => optionText(m.label, m));
  });
}
