// Marks on a canvas that do not depend on colour.

import { color } from "./colors.js";

/** Inside the rectangle, so that its neighbours cannot cover it. */
export function outlineBox(context, [x, y, width, height], stroke, lineWidth) {
  context.strokeStyle = stroke;
  context.lineWidth = lineWidth;
  const inner = (size) => Math.max(0.1, size - lineWidth);
  context.strokeRect(x + lineWidth / 2, y + lineWidth / 2, inner(width), inner(height));
}

/** In two tones, of which one shows on any fill. */
export function outlineCursor(context, shape) {
  outlineBox(context, shape, color("card"), 3);
  outlineBox(context, shape, color("text"), 2);
}
