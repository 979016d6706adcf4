// Building the document. Strings only ever become text nodes, so names from a trace stay text.

/** h("a.link", {href, onclick}, ...children). Children that are null or false are left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag || "div");
  node.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value != null) node.setAttribute(name, value);
  }
  return fill(node, rest);
}

/** Replaces a node's children, and returns it. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((c) => c != null && c !== false));
  return node;
}

/** A titled card at the end of the page. Its controls go into `tools`, and the rest into `body`. */
export function addSection(id, title) {
  const tools = h(".tools");
  const body = h(".body");
  const heading = h("h2", { id: `${id}-title` }, title);
  const section = h("section.card", { id, "aria-labelledby": heading.id });
  document.querySelector("main").append(fill(section, h("header", heading, tools), body));
  return { section, heading, tools, body };
}

/** Joined buttons of which one is pressed. Each option is {label, pressed, choose}. */
export function choices(label, options) {
  const buttons = options.map((option) =>
    h("button", { "aria-pressed": option.pressed, onclick: option.choose }, option.label),
  );
  return h(".choices", { role: "group", "aria-label": label }, buttons);
}

/** Like fill(), but the focus stays on the button in the same position. */
export function refill(node, ...children) {
  const focused = [...node.querySelectorAll("button")].indexOf(document.activeElement);
  fill(node, children);
  node.querySelectorAll("button")[focused]?.focus({ preventScroll: true });
  return node;
}

export function swatch(background) {
  return h("span.swatch", { style: { background } });
}

/** Shows the one tooltip beside a point of the viewport, and never outside it. */
export function showTooltip(clientX, clientY, ...children) {
  const tooltip = fill(document.getElementById("tooltip"), children);
  tooltip.hidden = false;
  const { offsetWidth, offsetHeight } = tooltip;
  const { clientWidth, clientHeight } = document.documentElement;
  const place = (at, size, room) => Math.max(4, at + size + 20 > room ? at - size - 14 : at + 14);
  const x = place(clientX, offsetWidth, clientWidth);
  tooltip.style.translate = `${x}px ${place(clientY, offsetHeight, clientHeight)}px`;
}

export function hideTooltip() {
  document.getElementById("tooltip").hidden = true;
}

/** Tells a screen reader what a key did on a canvas. */
export function announce(text) {
  document.getElementById("announcer").textContent = text;
}
