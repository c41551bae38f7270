// What lies under the pointer.
import { useQuery } from "../api";
import { Facts, Tooltip } from "../components/controls";
import { useOverview } from "../data";
import { duration, instant, pixels, plural, sentence } from "../format";
import { useViewState } from "../state";
import { type Moment, MomentTip } from "./Moment";
import { headHeight, rowHeight, type Scene } from "./paint";
import { type TimelineRow, threadAt } from "./rows";

/** On the canvas, and in the window. */
export interface Pointer {
  x: number;
  y: number;
  clientX: number;
  clientY: number;
}

export function rowAt(scene: Scene, y: number): TimelineRow | undefined {
  return y < headHeight ? undefined : scene.rows[Math.floor((y - headHeight + scene.top) / rowHeight)];
}

function LoadTip({ scene, time }: { scene: Scene; time: number }) {
  const [running = 0, spinning = 0, runnable = 0] = scene.load?.at(time) ?? [];
  return (
    <>
      <h2>{(running + spinning).toFixed(2)} CPUs in use</h2>
      <Facts
        facts={[
          ["Spinning", spinning > 0 && spinning.toFixed(2)],
          ["Waiting for a CPU", runnable > 0 && `${runnable.toFixed(2)} threads`],
        ]}
      />
    </>
  );
}

function ProcessTip({ row }: { row: TimelineRow }) {
  return (
    <>
      <h2 class="code">{row.command || row.name}</h2>
      <Facts
        facts={[
          ["Lived", duration(row.to - row.from)],
          ["CPU time", duration(row.running)],
          ["Had", row.kind === "process" && plural(row.threads.length, "thread")],
        ]}
      />
    </>
  );
}

export function Hover({ scene, pointer }: { scene: Scene; pointer: Pointer }) {
  const { side } = useViewState("side");
  const row = rowAt(scene, pointer.y);
  const pixel = scene.scale.pixel(pointer.x);
  const thread = threadAt(useOverview(), row, pixel);
  const moment = useQuery<Moment | null>("moment", thread ? { side, thread, ...pixel } : null).data;
  const reach = 2 * scene.scale.step;
  const markers = scene.markers.filter(
    (marker) => marker.thread === thread && marker.from - reach < pixel.to && marker.to + reach > pixel.from,
  );

  const tip = thread
    ? moment?.thread === thread && <MomentTip moment={moment} />
    : row
      ? row.kind !== "thread" && <ProcessTip row={row} />
      : pointer.y < headHeight && <LoadTip scene={scene} time={pixel.from} />;
  return (
    <>
      <div
        class={pointer.x > scene.scale.width - 100 ? "crosshair flipped" : "crosshair"}
        style={{ left: pixels(pointer.x) }}
      >
        <span>{instant(pixel.from, scene.scale.step)}</span>
      </div>
      {tip && (
        <Tooltip x={pointer.clientX} y={pointer.clientY}>
          {tip}
          {markers.slice(0, 4).map(({ kind, name, from, to }) => (
            <p key={`${from} ${name}`} class="marker-note">
              {sentence(kind)} <strong>{name}</strong> {to > from && duration(to - from)}
            </p>
          ))}
        </Tooltip>
      )}
    </>
  );
}
