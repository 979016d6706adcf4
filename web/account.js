// The account: the terms that add up to the driver's figure, at the peak, a failure and the end.

import { h, swatch } from "./dom.js";
import { capitalize, formatBytes, formatFigure, known, provenance } from "./format.js";

import { CAPACITY_REACH } from "./plot.js";

const NAMED_SHARES = 5;
const HATCHED = "repeating-linear-gradient(135deg, var(--other) 0 2px, var(--wash) 2px 5px)";

/** A row for each of the largest libraries or pools under `key`, and one for the rest. */
function shareRows(accounts, key, suffix) {
  const shares = accounts.flatMap((account) => account[key]).sort((a, b) => b.bytes - a.bytes);
  const names = [...new Set(shares.map((share) => share.name))];
  const row = (name, members) => ({
    name,
    figures: accounts.map((account) => ({
      status: "available",
      kind: "exact",
      value: account[key].reduce((sum, s) => sum + (members.includes(s.name) ? s.bytes : 0), 0),
    })),
  });
  const rest = names.splice(NAMED_SHARES);
  const rows = names.map((name) => row(name + suffix, [name]));
  return rest.length ? [...rows, row(`all other libraries${suffix && "' pools"}`, rest)] : rows;
}

/** A term that is 0 throughout gets no row. */
function accountRows(accounts) {
  const term = (name, key, paint) => ({ name, paint, figures: accounts.map((one) => one[key]) });
  const libraries = shareRows(accounts, "libraries", "");
  const rows = [
    term("tensors", "tensor_bytes"),
    ...(libraries.length ? libraries : [term("other libraries", "library_bytes")]),
    ...shareRows(accounts, "opaque_pools", "'s pool"),
    term("cached by pools", "cached_bytes", "var(--other)"),
    term("unexplained", "unexplained_bytes", HATCHED),
  ].filter((row) => row.figures.some((figure) => known(figure) !== 0));
  // Shades of one hue, as the series' colours mean sites.
  const shade = (rank) => `color-mix(in srgb, var(--term) ${100 * 0.62 ** rank}%, var(--card))`;
  return rows.map((row, rank) => ({ ...row, paint: row.paint ?? shade(rank) }));
}

function accountBar(rows, capacity) {
  const parts = rows
    .map((row) => ({ ...row, bytes: known(row.figures[0]) }))
    .filter((part) => part.bytes > 0);
  const used = parts.reduce((sum, part) => sum + part.bytes, 0);
  const room = capacity > used * CAPACITY_REACH ? 0 : capacity - used;
  const piece = (name, bytes, background) =>
    h("span", { title: `${name}: ${formatBytes(bytes)}`, style: { flexGrow: bytes, background } });
  return h(
    ".meter",
    { "aria-hidden": true },
    parts.map((part) => piece(part.name, part.bytes, part.paint)),
    room > 0 && piece("the rest of the device", room, "var(--wash)"),
  );
}

function accountRow({ name, paint, figures }) {
  const reason = figures.find((figure) => figure.reason)?.reason;
  const cell = (figure) =>
    h(figure.reason ? "td.number.muted" : "td.number", { title: provenance(figure) }, [
      formatFigure(figure),
    ]);
  const heading = h("th", { scope: "row" }, paint && swatch(paint), name);
  return [
    h(reason ? "tr.explained" : "tr", heading, figures.map(cell)),
    reason && h("tr", h("td", { colspan: figures.length + 1 }, h("small", capitalize(reason)))),
  ];
}

/** `failure` may be missing. */
export function accountTable(report, failure) {
  const columns = [
    ["Peak", report.account_at_peak],
    ...(failure ? [["Failure", failure.account]] : []),
    ["End", report.account_at_end],
  ];
  const accounts = columns.map(([, account]) => account);
  const rows = accountRows(accounts);
  const totals = accounts.map((account) => account.driver_bytes);
  const titles = columns.map(([title]) => h("th.number", { scope: "col" }, title));
  return h(
    "div",
    { id: "account" },
    h("h3", "The account"),
    accountBar(rows, report.capacity_bytes),
    h(
      "table",
      h("thead", h("tr", h("td"), titles)),
      h("tbody", rows.map(accountRow)),
      totals.some((total) => known(total) != null) &&
        h("tfoot", accountRow({ name: "in all, by the driver's count", figures: totals })),
    ),
  );
}
