import type { RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

export type Context = CanvasRenderingContext2D;

/** Clears the canvas and sizes it, so that drawing is in CSS pixels and sharp on any screen. */
function prepare(canvas: HTMLCanvasElement | null, width: number, height: number): Context | null {
  const context = canvas?.getContext("2d");
  if (!canvas || !context || width <= 0 || height <= 0) return null;
  const [columns, rows] = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
  if (canvas.width !== columns || canvas.height !== rows) {
    Object.assign(canvas, { width: columns, height: rows });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  }
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  context.textBaseline = "middle";
  context.textRendering = "geometricPrecision";
  context.imageSmoothingEnabled = false;
  return context;
}

/** Paints when the inputs change, at most once a frame however many answers arrive in it. */
export function usePainting(
  canvas: RefObject<HTMLCanvasElement | null>,
  width: number,
  height: number,
  paint: (context: Context) => void,
  inputs: unknown[],
) {
  const latest = useRef<(() => void) | null>(null);
  useLayoutEffect(() => {
    if (!latest.current) requestAnimationFrame(() => latest.current?.());
    latest.current = () => {
      latest.current = null;
      const context = prepare(canvas.current, width, height);
      if (context) paint(context);
    };
  }, inputs);
}

/** As much of `text` as fits, with an ellipsis if that is not all; or nothing. */
export function fitText(context: Context, text: string, width: number): string {
  const full = context.measureText(text).width;
  if (full <= width) return text;
  for (let length = Math.floor((text.length * width) / full) - 1; length > 1; length--) {
    const cut = `${text.slice(0, length).replace(/\.+$/, "")}…`;
    if (context.measureText(cut).width <= width) return cut;
  }
  return "";
}
