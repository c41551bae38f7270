// The timeline, which is always in view. A range or threads picked on it filter every other view.
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { request, useQuery } from "../api";
import { usePainting } from "../canvas";
import { IconButton, Legend } from "../components/controls";
import { amount, type Table, useOverview } from "../data";
import { clamp, duration, pixels } from "../format";
import { reveal, track, useKeys, useViewport } from "../hooks";
import { go, parseRange, type Range, useViewState } from "../state";
import { Gutter } from "./Gutter";
import { handlePress, handleWheel, oppositeEdge, pointOf } from "./gestures";
import { Hover, type Pointer, rowAt } from "./Hover";
import { type Moment, pinning } from "./Moment";
import { headHeight, loadHeight, paintTimeline, rowHeight, rulerHeight, type Scene } from "./paint";
import { buildRows, rowOfThread, rowsAlive, shownThreads, type TimelineRow, threadAt } from "./rows";
import { panBy, type Scale, visibleWindow, zoomBy, zoomShowing } from "./scale";
import { useScene } from "./scene";

const gutterWidth = 232;
const rightMargin = 12;
const zoomStep = 1.6;
const panStep = 0.15;

function Selection({ range, scale }: { range: Range; scale: Scale }) {
  const [left = 0, right = 0] = [range.from, range.to].map((time) => clamp(scale.x(time), -1, scale.width + 1));
  return (
    <div class="selection" style={{ left: pixels(left), width: pixels(right - left) }}>
      {right - left > 64 && <span>{duration(range.to - range.from)}</span>}
    </div>
  );
}

function Track({ scene, scrolls }: { scene: Scene; scrolls: boolean }) {
  const overview = useOverview();
  const { time, side } = useViewState("time", "side");
  const canvas = useRef<HTMLCanvasElement>(null);
  const [pointer, setPointer] = useState<Pointer | null>(null);
  const { scale } = scene;
  const range = parseRange(time);

  usePainting(canvas, scale.width, scene.height, (context) => paintTimeline(context, scene), [scene]);

  const anchor = pointer ? pointer.x / scale.width : 0.5;
  useKeys({
    w: () => zoomBy(1 / zoomStep, anchor, overview.duration),
    s: () => zoomBy(zoomStep, anchor, overview.duration),
    a: () => panBy(-panStep, overview.duration),
    d: () => panBy(panStep, overview.duration),
  });

  const pin = async (x: number, y: number) => {
    const pixel = scale.pixel(x);
    const thread = threadAt(overview, rowAt(scene, y), pixel);
    const moment = thread ? await request<Moment | null>("moment", { side, thread, ...pixel }) : null;
    go(moment ? pinning(thread, Math.max(moment.from, pixel.from)) : { moment: "" });
  };
  const press = (event: PointerEvent) => {
    const { x, y } = pointOf(event, event.currentTarget as Element);
    setPointer(null);
    handlePress(event, scale, overview.duration, () => void pin(x, y));
  };
  const move = (event: PointerEvent) => {
    const { clientX, clientY } = event;
    setPointer(event.buttons ? null : { ...pointOf(event, event.currentTarget as Element), clientX, clientY });
  };

  return (
    <div class="track" style={{ left: pixels(gutterWidth), width: pixels(scale.width) }}>
      <canvas
        ref={canvas}
        aria-label="Threads over time"
        class={pointer && oppositeEdge(scale, pointer.x) !== undefined ? "on-edge" : undefined}
        onPointerDown={press}
        onPointerMove={move}
        onPointerLeave={() => setPointer(null)}
        onWheel={(event) => handleWheel(event, scale, overview.duration, scrolls)}
      />
      {range && <Selection range={range} scale={scale} />}
      {pointer && <Hover scene={scene} pointer={pointer} />}
    </div>
  );
}

function Controls() {
  const overview = useOverview();
  const { time, zoom, order, repeat } = useViewState("time", "zoom", "order", "repeat");
  const range = parseRange(time);
  const showAll = () => go({ zoom: "" });
  const showRange = () => range && go({ zoom: zoomShowing(range, overview.duration, 0.05) });
  const canZoomToRange = range && zoom !== zoomShowing(range, overview.duration, 0.05);
  useKeys({ z: canZoomToRange ? showRange : showAll });
  return (
    <div class="timeline-controls" style={{ height: pixels(rulerHeight + 4) }}>
      <IconButton icon="plus" label="Zoom in (W)" onClick={() => zoomBy(1 / 2, 0.5, overview.duration)} />
      <IconButton icon="minus" label="Zoom out (S)" onClick={() => zoomBy(2, 0.5, overview.duration)} />
      <IconButton
        icon="fit"
        label={canZoomToRange ? "Zoom to the selected range (Z)" : "Show the whole run (Z)"}
        onClick={canZoomToRange ? showRange : showAll}
      />
      <IconButton
        icon="sort"
        label="Busiest first"
        pressed={!!order}
        onClick={() => go({ order: order ? "" : "busiest" })}
      />
      {overview.repeats > 1 && (
        <select
          aria-label="Run"
          value={repeat || "0"}
          onChange={(event) => go({ repeat: event.currentTarget.value, moment: "", threads: "" })}
        >
          {" "}
          {Array.from({ length: overview.repeats }, (_, at) => (
            <option key={at} value={String(at)}>
              Run {at + 1} of {overview.repeats}
            </option>
          ))}
        </select>
      )}
    </div>
  );
}

export function TimelineLegend({ locking }: { locking: boolean }) {
  const states = [
    ["running", "Running"],
    ["spinning", "Spinning"],
    ["runnable", "Runnable"],
    ["blocked", "Blocked"],
  ] as const;
  const phases = [
    ["holding", "Holding the lock"],
    ["waiting", "Waiting for it"],
  ] as const;
  const unknown = useOverview().has.unknown ? ([["unknown", "Unknown"]] as const) : [];
  return <Legend entries={locking ? phases : [...states, ...unknown]} />;
}

/** The thread that waited longest for the selected lock, or 0. */
function useLongestWaiter(): number {
  const { lock, side } = useViewState("lock", "side");
  const longest = useQuery<Table>("lock_waits", lock ? { lock, side, limit: 1 } : null).data?.rows[0];
  return longest ? amount(longest, "thread") : 0;
}

export function Timeline({ moment }: { moment: Moment | null }) {
  const overview = useOverview();
  const { repeat, order, zoom } = useViewState("repeat", "order", "zoom");
  const [closed, setClosed] = useState(new Set<number>());
  const [chosenHeight, setChosenHeight] = useState(0);
  const threads = useMemo(() => shownThreads(overview, Number(repeat)), [overview, repeat]);
  const allRows = useMemo(() => buildRows(overview, threads, closed, !!order), [threads, closed, order]);
  const rows = useMemo(() => rowsAlive(allRows, visibleWindow(zoom, overview.duration)), [allRows, zoom]);
  const scroller = useRef<HTMLDivElement>(null);
  const viewport = useViewport(scroller);
  const scene = useScene(rows, threads, { ...viewport, width: viewport.width - gutterWidth - rightMargin }, moment);
  const heightOf = (some: TimelineRow[]) => headHeight + some.length * rowHeight + 4;
  const fullHeight = heightOf(rows);

  // Following a link to another thread, or selecting a lock, brings it into view.
  useEffect(() => {
    if (!moment) return;
    const window = visibleWindow(zoom, overview.duration);
    if (moment.to < window.from || moment.from > window.to) {
      panBy((moment.to - (window.from + window.to) / 2) / (window.to - window.from), overview.duration);
    }
  }, [moment?.thread, moment?.from]);
  const waiter = useLongestWaiter();
  const followed = moment?.thread ?? waiter;
  const pinnedRow = useMemo(() => (followed ? rowOfThread(rows, followed) : -1), [rows, followed]);
  useEffect(() => {
    if (pinnedRow >= 0) reveal(scroller.current, pinnedRow * rowHeight, (pinnedRow + 1) * rowHeight, headHeight);
  }, [pinnedRow]);

  const toggle = (process: number) => {
    const next = new Set(closed);
    if (!next.delete(process)) next.add(process);
    setClosed(next);
  };
  const resize = (press: PointerEvent) =>
    track(press, (event) =>
      setChosenHeight(clamp(viewport.height + event.clientY - press.clientY, headHeight, innerHeight - 220)),
    );

  return (
    <section class="timeline" aria-label="Timeline">
      <div
        ref={scroller}
        class="timeline-scroller"
        style={{ height: chosenHeight ? pixels(chosenHeight) : `min(${heightOf(allRows)}px, 30vh)` }}
      >
        <div style={{ height: pixels(fullHeight) }}>
          <div class="timeline-screen" style={{ height: pixels(viewport.height) }}>
            <div class="gutter" style={{ width: pixels(gutterWidth) }}>
              <Controls />
              <div class="load-label" style={{ top: pixels(rulerHeight), height: pixels(loadHeight) }}>
                <span>
                  CPUs in use<span class="faint"> of {overview.cpus}</span>
                </span>
                <span class="load-axis">
                  <span>{scene.load?.ceiling}</span>
                  <span>0</span>
                </span>
              </div>
              <Gutter scene={scene} onToggle={toggle} />
            </div>
            <Track scene={scene} scrolls={fullHeight > viewport.height + 1} />
          </div>
        </div>
      </div>
      <div class="splitter" title="Drag to resize the timeline" onPointerDown={resize} />
    </section>
  );
}
