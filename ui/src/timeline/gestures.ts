// What the pointer does on the timeline's canvas.
import { track } from "../hooks";
import { adjust, currentState, formatRange, go, parseRange } from "../state";
import { headHeight } from "./paint";
import { panBy, type Scale, zoomBy } from "./scale";

const dragThreshold = 3;
const edgeReach = 4;

export function pointOf(event: MouseEvent, canvas: Element): { x: number; y: number } {
  const { left, top } = canvas.getBoundingClientRect();
  return { x: event.clientX - left, y: event.clientY - top };
}

/** If `x` is on an edge of the selected range, the time of its other edge. */
export function oppositeEdge(scale: Scale, x: number): number | undefined {
  const range = parseRange(currentState().time);
  if (range && Math.abs(scale.x(range.from) - x) <= edgeReach) return range.to;
  return range && Math.abs(scale.x(range.to) - x) <= edgeReach ? range.from : undefined;
}

function pan(press: PointerEvent, scale: Scale, duration: number) {
  let last = press.clientX;
  track(press, (event) => {
    panBy((last - event.clientX) / scale.width, duration);
    last = event.clientX;
  });
}

/** The views follow the drag as it goes, and Back undoes the whole of it. */
function select(press: PointerEvent, scale: Scale, onClick: () => void) {
  const canvas = press.currentTarget as Element;
  const start = pointOf(press, canvas).x;
  const anchor = oppositeEdge(scale, start) ?? scale.roundTime(start);
  let dragging = false;
  const move = (event: PointerEvent) => {
    const { x } = pointOf(event, canvas);
    const time = scale.roundTime(x);
    if (time === anchor || (!dragging && Math.abs(x - start) <= dragThreshold)) return;
    (dragging ? adjust : go)({ time: formatRange({ from: Math.min(anchor, time), to: Math.max(anchor, time) }) });
    dragging = true;
  };
  track(press, move, () => dragging || onClick());
}

export function handlePress(press: PointerEvent, scale: Scale, duration: number, onClick: () => void) {
  if (press.button === 1 || (press.button === 0 && press.shiftKey)) pan(press, scale, duration);
  else if (press.button === 0) select(press, scale, onClick);
}

/** The wheel zooms, except over rows that can scroll, where that takes Ctrl. Sideways, it pans. */
export function handleWheel(event: WheelEvent, scale: Scale, duration: number, rowsScroll: boolean) {
  const { x, y } = pointOf(event, event.currentTarget as Element);
  const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 32;
  if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
    panBy(((event.deltaX || event.deltaY) * unit) / scale.width, duration);
  } else if (event.ctrlKey || event.metaKey || y < headHeight || !rowsScroll) {
    // A pinch sends many small steps, and a wheel a few large ones.
    const steps = event.deltaY * unit;
    zoomBy(Math.exp(Math.sign(steps) * Math.min(Math.abs(steps) / 100, 0.35)), x / scale.width, duration);
  } else return;
  event.preventDefault();
}
