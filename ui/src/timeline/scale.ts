// The time axis.
import { clamp } from "../format";
import { adjust, currentState, formatRange, parseRange, type Range } from "../state";

/** Zooming stops at about a nanosecond a pixel. */
const shortestWindow = 2000;

export class Scale {
  constructor(
    readonly window: Range,
    readonly width: number,
  ) {}

  /** Nanoseconds a pixel. */
  get step(): number {
    return (this.window.to - this.window.from) / this.width;
  }

  x(time: number): number {
    return (time - this.window.from) / this.step;
  }

  time(x: number): number {
    return this.window.from + x * this.step;
  }

  /** The time at `x`, with no more digits than a pixel can tell. */
  roundTime(x: number): number {
    const unit = 10 ** Math.max(Math.floor(Math.log10(this.step)), 0);
    if (x <= 0 || x >= this.width) return x <= 0 ? this.window.from : this.window.to;
    return Math.round(this.time(x) / unit) * unit;
  }

  /** What one pixel covers. */
  pixel(x: number): Range {
    const from = Math.max(Math.floor(this.time(Math.floor(x))), 0);
    return { from, to: from + Math.ceil(this.step) };
  }

  /** A round interval that is at least this many pixels long. */
  tick(pixels: number): number {
    const least = Math.max(this.step * pixels, 1);
    const power = 10 ** Math.floor(Math.log10(least));
    return ([1, 2, 5].find((factor) => factor * power >= least) ?? 10) * power;
  }
}

function fit(range: Range, duration: number): Range {
  const end = Math.max(duration, shortestWindow);
  const length = Math.round(clamp(range.to - range.from, shortestWindow, end));
  const from = Math.round(clamp((range.from + range.to - length) / 2, 0, end - length));
  return { from, to: from + length };
}

export function visibleWindow(zoom: string, duration: number): Range {
  return fit(parseRange(zoom) ?? { from: 0, to: duration }, duration);
}

/** The `zoom` setting that shows this range, with some margin on each side. */
export function zoomShowing(range: Range, duration: number, margin = 0): string {
  const extra = (range.to - range.from) * margin;
  const window = fit({ from: range.from - extra, to: range.to + extra }, duration);
  return window.to - window.from >= duration ? "" : formatRange(window);
}

/** Multiplies the window's length, keeping still the point that is `anchor` of the way across. */
export function zoomBy(factor: number, anchor: number, duration: number) {
  const { from, to } = visibleWindow(currentState().zoom, duration);
  const length = Math.max((to - from) * factor, shortestWindow);
  const start = from + (to - from - length) * anchor;
  adjust({ zoom: zoomShowing({ from: start, to: start + length }, duration) });
}

/** Moves the window by a share of its length. */
export function panBy(share: number, duration: number) {
  const { from, to } = visibleWindow(currentState().zoom, duration);
  const distance = Math.round((to - from) * share);
  adjust({ zoom: zoomShowing({ from: from + distance, to: to + distance }, duration) });
}
