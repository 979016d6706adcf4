// A canvas that is sharp at any pixel ratio, follows its width and draws at most once a frame.

import { h, hideTooltip } from "./dom.js";
import { watch } from "./state.js";

export class Surface {
  /** `draw(context, width, height)` works in CSS pixels. `label` is for screen readers. */
  constructor(label, height, draw) {
    this.canvas = h("canvas", { tabindex: 0, role: "application", "aria-label": label });
    this.draw = draw;
    this.width = 0;
    this.pending = false;
    this.setHeight(height);
    this.canvas.addEventListener("blur", hideTooltip);
    for (const type of ["wheel", "touchmove"])
      addEventListener(type, hideTooltip, { passive: true });
    this.canvas.addEventListener("pointerleave", (event) => {
      if (event.pointerType !== "touch") hideTooltip();
    });
    new ResizeObserver(() => this.paint()).observe(this.canvas);
    watch(["theme"], () => this.redraw());
  }

  setHeight(height) {
    this.height = height;
    this.canvas.style.height = `${height}px`;
  }

  redraw() {
    if (this.pending) return;
    this.pending = true;
    requestAnimationFrame(() => this.paint());
  }

  paint() {
    this.pending = false;
    this.width = this.canvas.clientWidth;
    if (!this.width) return;
    this.canvas.width = Math.round(this.width * devicePixelRatio);
    this.canvas.height = Math.round(this.height * devicePixelRatio);
    const context = this.canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = "12px system-ui, sans-serif";
    context.textBaseline = "middle";
    this.draw(context, this.width, this.height);
  }

  /** Where a pointer event is, from the canvas's corner. */
  point(event) {
    const box = this.canvas.getBoundingClientRect();
    return { x: event.clientX - box.left, y: event.clientY - box.top };
  }

  /** The reverse, as the first arguments of showTooltip(). */
  client(x, y) {
    const box = this.canvas.getBoundingClientRect();
    return [box.left + x, box.top + y];
  }

  /** Binds keys by `event.key`. Those held with Ctrl, Alt or Meta stay the browser's. */
  onKeys(actions) {
    this.canvas.addEventListener("keydown", (event) => {
      const action = actions[event.key];
      if (!action || event.ctrlKey || event.altKey || event.metaKey) return;
      event.preventDefault();
      action(event);
    });
  }
}

/** As much of a text as fits, with an ellipsis; "" if that would say nothing. */
export function fitText(context, text, width) {
  if (width < 20) return "";
  let shown = text.slice(0, width / 3);
  let measured = context.measureText(shown).width;
  if (shown === text && measured <= width) return text;
  do {
    shown = shown.slice(0, Math.min(shown.length - 1, (shown.length * width) / measured));
    measured = context.measureText(`${shown}…`).width;
  } while (measured > width && shown);
  return shown.length < 4 ? "" : `${shown}…`;
}

export function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}
