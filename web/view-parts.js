// What the flame graph and the map of segments have in common around their canvases.

import { choices, fill, h, hideTooltip, refill, showTooltip } from "./dom.js";
import { state, update } from "./state.js";

const MAX_MOMENT_BUTTONS = 5;

export class MomentChooser {
  constructor(choose) {
    this.choose = choose;
    this.buttons = h("div");
    this.list = h("select", {
      "aria-label": "Moment",
      onchange: () => choose(this.moments[this.list.selectedIndex]),
    });
    this.nodes = [this.buttons, this.list];
  }

  show(moments, current) {
    this.moments = moments;
    const title = ({ label }) => label.replace(/^(?:the )?(.)/, (_, first) => first.toUpperCase());
    this.list.hidden = moments.length <= MAX_MOMENT_BUTTONS;
    this.buttons.hidden = !this.list.hidden || moments.length < 2;
    if (this.list.hidden) {
      const options = moments.map((moment) => ({
        label: title(moment),
        pressed: moment === current,
        choose: () => this.choose(moment),
      }));
      refill(this.buttons, choices("Moment", options));
    } else {
      fill(
        this.list,
        moments.map((moment) => h("option", title(moment))),
      );
      this.list.selectedIndex = moments.indexOf(current);
    }
  }
}

/** A drawing's content as text, which `build` makes only while someone has it open. */
export function textEquivalent(title, build) {
  const content = h(".as-text");
  const refresh = () => fill(content, node.open && build());
  const node = h("details", { ontoggle: refresh }, h("summary", title), content);
  return { node, refresh };
}

/** Picks a site out in every view, or lets it go if it already is. */
export function togglePicked(site) {
  update({ site: state.site === site ? null : site });
}

export function pickButton(site) {
  const label = state.site === site ? "Show all sites" : "Pick out this site";
  return site != null && h("button", { onclick: () => togglePicked(site) }, label);
}

/** What `find` gives for a point is described under the mouse, and chosen by a click or tap. */
export function listenToPointer(surface, { find, describe, choose }) {
  const { canvas } = surface;
  canvas.addEventListener("pointermove", (event) => {
    const found = event.pointerType === "touch" ? null : find(surface.point(event));
    canvas.style.cursor = found ? "pointer" : "";
    if (found) showTooltip(event.clientX, event.clientY, describe(found));
    else hideTooltip();
  });
  canvas.addEventListener("click", (event) => {
    const point = surface.point(event);
    const found = find(point);
    if (found) choose(found, point);
  });
  // The keyboard's cursor comes and goes with the focus.
  for (const type of ["focus", "blur"]) canvas.addEventListener(type, () => surface.redraw());
}

/** Whether to show where the keyboard is: not after a click, which also gives the focus. */
export function hasKeyboard(surface) {
  return surface.canvas.matches(":focus-visible");
}

/** Instructions for a mouse and keyboard, or for fingers. */
export function usageHint(mouse, touch) {
  return h("p.hint", matchMedia("(pointer: coarse)").matches ? touch : mouse);
}
