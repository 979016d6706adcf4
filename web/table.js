// Every site, searchable and sortable. Only one page of rows is ever in the document.

import { isRestSite, liveAt, page, siteColorName, siteLabel } from "./data.js";
import { addSection, fill, h, refill, swatch } from "./dom.js";
import { formatBytes, formatCount, plural } from "./format.js";
import { distinction, stackList } from "./stack.js";
import { state, update, watch } from "./state.js";

const PAGE_ROWS = 15;
const REST_NOTE =
  "The smallest sites did not fit in this page. vramscope report --json lists them.";

/** `value(site)` is null where it is not known. A phone leaves out the minor ones. */
function tableColumns({ memory, moment }) {
  const column = (title, key, format, options) => ({
    title,
    key,
    format,
    value: (site) => memory.sites[site][key],
    ...options,
  });
  const history = {
    isMinor: true,
    ...(memory.report.allocations == null && { value: () => null }),
  };
  const columns = [
    column("Site", "label", null, { value: (site) => siteLabel(memory, site) }),
    column("At the peak", "at_peak_bytes", formatBytes),
    column("Blocks", "at_peak_blocks", formatCount, { isMinor: true }),
    column("At the end", "end_bytes", formatBytes),
    column("Own peak", "peak_bytes", formatBytes, { isMinor: true, hasNoSum: true }),
    column("Allocations", "allocations", formatCount, history),
    column("In all", "total_bytes", formatBytes, history),
  ];
  if (moment.kind === "peak" || moment.kind === "end") return columns;
  const live = liveAt(memory, moment);
  const bytes = new Float64Array(memory.sites.length);
  for (const held of live ?? []) bytes[held.site] = held.bytes;
  const value = (site) => (live ? bytes[site] : null);
  columns[3].isMinor = true;
  return columns.toSpliced(1, 0, column(`At ${moment.label}`, "moment", formatBytes, { value }));
}

let frameTexts = null;

/** The sites whose stacks hold every word. Each frame is searched once, however many share it. */
function matchingSites(memory, query) {
  let sites = Array.from(memory.sites.keys());
  for (const word of query.toLowerCase().match(/\S+/g) ?? []) {
    frameTexts ??= page.frames.map(({ label, function: name, file, module }) =>
      [label, name, file, module].join(" ").toLowerCase(),
    );
    const hits = frameTexts.map((text) => text.includes(word));
    sites = sites.filter(
      (site) =>
        page.stacks[memory.sites[site].stack]?.frames.some((frame) => hits[frame]) ||
        siteLabel(memory, site).toLowerCase().includes(word),
    );
  }
  return sites;
}

function sortSites(sites, column, isDescending) {
  const keys = state.memory.sites.map((_, site) => column.value(site) ?? -1);
  const sign = isDescending ? -1 : 1;
  sites.sort((a, b) => (keys[a] === keys[b] ? a - b : keys[a] < keys[b] ? -sign : sign));
}

function figureCell(column, value, tag = "td") {
  const classes = `${column.isMinor ? ".minor" : ""}${value ? "" : ".muted"}`;
  return h(`${tag}.number${classes}`, { "data-key": column.key }, column.format(value));
}

function siteRows(site, columns, neighbours) {
  const { memory } = state;
  const { stack, at_peak_bytes } = memory.sites[site];
  const isOpen = state.site === site;
  const name = h(
    "button.link",
    { "aria-expanded": isOpen, onclick: () => update({ site: isOpen ? null : site }) },
    swatch(`var(--${siteColorName(memory, site)})`),
    h("code", siteLabel(memory, site), h("span.muted", distinction(stack, neighbours))),
  );
  const cells = columns.slice(1).map((column) => figureCell(column, column.value(site)));
  const share = Math.min(1, at_peak_bytes / (memory.report.at_peak[0]?.bytes || Infinity)).toFixed(
    2,
  );
  cells.find((cell) => cell.dataset.key === "at_peak_bytes").style.setProperty("--share", share);
  const minor = columns
    .filter((column) => column.isMinor)
    .map((column) => `${column.title}: ${column.format(column.value(site))}`);
  const details = () => [
    h("p.narrow.muted", minor.join(" · ")),
    isRestSite(memory, site) ? h("p.muted", REST_NOTE) : stackList(stack, 12),
  ];
  return [
    h(isOpen ? "tr.site.open" : "tr.site", h("th", { scope: "row" }, name), cells),
    isOpen && h("tr.open", h("td", { colspan: columns.length }, details())),
  ];
}

function totalRow(sites, columns) {
  const { memory } = state;
  const hasRest = sites.some((site) => isRestSite(memory, site));
  const count = sites.length + (hasRest ? memory.sites_omitted - 1 : 0);
  const cell = (column) => {
    if (column.hasNoSum) return h("td.minor");
    const sum = sites.reduce((total, site) => total + (column.value(site) ?? Number.NaN), 0);
    return figureCell(column, Number.isNaN(sum) ? null : sum);
  };
  return h("tr", h("th", { scope: "row" }, plural(count, "site")), columns.slice(1).map(cell));
}

export function mountTable() {
  const { section, tools, body } = addSection("sites", "Sites");
  const [head, rows, foot, position] = [h("tr"), h("tbody"), h("tfoot"), h("output.muted")];
  const unsearched = h("p.hint");
  let order = { key: "at_peak_bytes", isDescending: true };
  let columns = [];
  let sites = [];
  let first = 0;

  const showPage = (from) => {
    first = Math.max(0, Math.min(from, sites.length - 1));
    first -= first % PAGE_ROWS;
    const shown = sites.slice(first, first + PAGE_ROWS);
    const stacks = shown.map((site) => state.memory.sites[site].stack);
    refill(
      rows,
      shown.map((site) => siteRows(site, columns, stacks)),
    );
    const [low, high, all] = [first + 1, first + shown.length, sites.length].map(formatCount);
    position.textContent = sites.length ? `${low} to ${high} of ${all}` : "No site matches.";
    position.hidden = sites.length > 0 && sites.length <= PAGE_ROWS;
    previous.hidden = next.hidden = sites.length <= PAGE_ROWS;
    previous.ariaDisabled = first === 0;
    next.ariaDisabled = first + PAGE_ROWS >= sites.length;
  };
  const headCell = ({ title, key, format, isMinor }) => {
    const isSorted = key === order.key;
    const onclick = () => {
      order = { key, isDescending: isSorted ? !order.isDescending : key !== "label" };
      arrange(0);
    };
    const sort = isSorted ? (order.isDescending ? "descending" : "ascending") : null;
    const selector = `th${format ? ".number" : ""}${isMinor ? ".minor" : ""}`;
    return h(selector, { scope: "col", "aria-sort": sort }, h("button.link", { onclick }, title));
  };
  const arrange = (from) => {
    const sorted = columns.find((column) => column.key === order.key);
    if (!sorted) order = { key: "at_peak_bytes", isDescending: true };
    sites = matchingSites(state.memory, search.value);
    sortSites(sites, sorted ?? columns[1], order.isDescending);
    refill(head, columns.map(headCell));
    fill(foot, totalRow(sites, columns));
    const unlisted = state.memory.sites_omitted;
    unsearched.hidden = !unlisted || !search.value;
    unsearched.textContent = `Not searched: ${plural(unlisted, "site")}. ${REST_NOTE}`;
    showPage(from);
  };

  const previous = h("button", { onclick: () => showPage(first - PAGE_ROWS) }, "Previous");
  const next = h("button", { onclick: () => showPage(first + PAGE_ROWS) }, "Next");
  const search = h("input", {
    type: "search",
    placeholder: "Search functions and files  ( / )",
    "aria-label": "Search the sites' stacks",
    oninput: () => arrange(0),
  });
  fill(tools, search);
  fill(
    body,
    h("table", h("thead", head), rows, foot),
    unsearched,
    h(".tools.pager", position, previous, next),
  );

  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input, select")) return;
    event.preventDefault();
    search.focus();
  });
  watch(["memory", "moment"], () => {
    section.hidden = !state.memory?.sites.length;
    if (section.hidden) return;
    columns = tableColumns(state);
    arrange(0);
  });
  watch(["site"], () => {
    if (section.hidden) return;
    if (state.site != null && !sites.includes(state.site)) {
      search.value = "";
      arrange(0);
    }
    showPage(state.site == null ? first : sites.indexOf(state.site));
  });
}
