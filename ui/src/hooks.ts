import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

/** Handlers by `KeyboardEvent.key`, for as long as the component is shown. They rest while text is being typed. */
export function useKeys(handlers: Record<string, (() => void) | undefined>) {
  const latest = useRef(handlers);
  latest.current = handlers;
  useLayoutEffect(() => {
    const listener = (event: KeyboardEvent) => {
      const target = event.target as Element;
      const taken = target.closest(
        event.key === "Enter" ? "input, select, dialog, a, button" : "input, select, dialog",
      );
      const handler = latest.current[event.key];
      if (!handler || taken || event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
      event.preventDefault();
      handler();
    };
    addEventListener("keydown", listener);
    return () => removeEventListener("keydown", listener);
  }, []);
}

export interface Viewport {
  width: number;
  height: number;
  top: number;
}

/** The visible part of an element that scrolls. */
export function useViewport(ref: RefObject<HTMLElement | null>): Viewport {
  const [viewport, setViewport] = useState({ width: 0, height: 0, top: 0 });
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return;
    const measure = () =>
      setViewport({ width: element.clientWidth, height: element.clientHeight, top: element.scrollTop });
    const observer = new ResizeObserver(() => requestAnimationFrame(measure));
    observer.observe(element);
    element.addEventListener("scroll", measure, { passive: true });
    measure();
    return () => observer.disconnect();
  }, []);
  return viewport;
}

/** Scrolls as little as it takes to show [top, bottom), below a sticky header. A long way, it centres them. */
export function reveal(element: HTMLElement | null, top: number, bottom: number, header = 0) {
  if (!element) return;
  const room = element.clientHeight - header;
  const distance = Math.min(top - element.scrollTop, 0) + Math.max(bottom - element.scrollTop - room, 0);
  if (Math.abs(distance) > 2 * (bottom - top)) element.scrollTop = (top + bottom - room) / 2;
  else element.scrollTop += distance;
}

/** Follows a press until it is released. Returns at once. */
export function track(press: PointerEvent, move: (event: PointerEvent) => void, end?: (event: PointerEvent) => void) {
  const finished = new AbortController();
  const finish = (event: PointerEvent) => {
    finished.abort();
    end?.(event);
  };
  (press.currentTarget as Element).setPointerCapture(press.pointerId);
  addEventListener("pointermove", move, { signal: finished.signal });
  addEventListener("pointerup", finish, { signal: finished.signal });
  addEventListener("pointercancel", () => finished.abort(), { signal: finished.signal });
}

/** State that starts afresh whenever `key` changes. */
export function useStateFor<Value>(key: string, initial: Value): [Value, (value: Value) => void] {
  const [held, setHeld] = useState({ key, value: initial });
  useEffect(() => setHeld((old) => (old.key === key ? old : { key, value: initial })), [key]);
  return [held.key === key ? held.value : initial, (value) => setHeld({ key, value })];
}
