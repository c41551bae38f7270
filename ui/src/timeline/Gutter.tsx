// The names of the rows. A click picks a row's threads.
import { useRef } from "preact/hooks";
import { Icon } from "../components/controls";
import { duration, pixels } from "../format";
import { formatIds, go } from "../state";
import { headHeight, rowHeight, type Scene } from "./paint";
import type { TimelineRow } from "./rows";

const indent = 8;
const deepest = 5;

export function Gutter({ scene, onToggle }: { scene: Scene; onToggle: (process: number) => void }) {
  const { rows, picked } = scene;
  const lastClicked = useRef(0);
  const isPicked = (row: TimelineRow) => row.threads.every((id) => picked.has(id));

  const pick = (event: MouseEvent, index: number, row: TimelineRow) => {
    const adding = event.ctrlKey || event.metaKey || event.shiftKey;
    const [first, last] = [Math.min(lastClicked.current, index), Math.max(lastClicked.current, index)];
    const clicked = event.shiftKey ? rows.slice(first, last + 1).filter(({ open }) => !open) : [row];
    const removing = !event.shiftKey && isPicked(row) && (adding || picked.size === row.threads.length);
    const ids = new Set(adding ? picked : []);
    for (const id of clicked.flatMap(({ threads }) => threads)) ids[removing ? "delete" : "add"](id);
    lastClicked.current = index;
    go({ threads: formatIds(ids) });
  };

  return (
    <div class="gutter-rows" style={{ top: pixels(headHeight) }}>
      {scene.shown.map((index) => {
        const row = rows[index] as TimelineRow;
        return (
          <div
            key={`${row.kind} ${row.list}`}
            class={`gutter-row ${row.kind}`}
            style={{
              top: pixels(index * rowHeight - scene.top),
              height: pixels(rowHeight),
              marginLeft: pixels(Math.min(row.depth, deepest) * indent),
            }}
          >
            {row.kind === "process" && (
              <button
                type="button"
                class="twisty"
                aria-expanded={row.open}
                aria-label={`Threads of ${row.name}`}
                onClick={() => onToggle(row.processId)}
              >
                <Icon name={row.open ? "down" : "right"} />
              </button>
            )}
            <button
              type="button"
              class="gutter-label"
              aria-pressed={isPicked(row)}
              title={row.command || row.name}
              onClick={(event) => pick(event, index, row)}
            >
              <span class="gutter-name">{row.name}</span>
              <span class="faint">{row.number}</span>
              <span class="gutter-time" title="CPU time">
                {duration(row.running)}
              </span>
            </button>
          </div>
        );
      })}
    </div>
  );
}
