// Gathers what the timeline draws, asking the server only for the rows and the range in view.
import { useMemo } from "preact/hooks";
import { useQuery } from "../api";
import { useOverview } from "../data";
import type { Viewport } from "../hooks";
import { formatIds, parseIds, useViewState } from "../state";
import { useTheme } from "../theme";
import { makeLoad } from "./load";
import type { Moment } from "./Moment";
import { headHeight, loadHeight, type Marker, rowHeight, type Scene, stripHeight } from "./paint";
import type { TimelineRow } from "./rows";
import { Scale, visibleWindow } from "./scale";
import { activities, makeStrips } from "./strips";

/** Rows are asked for in batches, so that a little scrolling needs no request. */
const batch = 8;

export function useScene(rows: TimelineRow[], allThreads: number[], viewport: Viewport, moment: Moment | null): Scene {
  const overview = useOverview();
  const theme = useTheme();
  const { side, zoom, threads, repeat, lock } = useViewState("side", "zoom", "threads", "repeat", "lock");
  const scale = new Scale(visibleWindow(zoom, overview.duration), Math.max(viewport.width, 1));
  const picked = useMemo(() => parseIds(threads, overview.threads.length), [threads, overview]);

  const first = Math.min(Math.floor(viewport.top / rowHeight), rows.length);
  const end = Math.min(Math.ceil((viewport.top + viewport.height - headHeight) / rowHeight), rows.length);
  const asked = rows
    .slice(Math.max(Math.floor(first / batch) - 1, 0) * batch, (Math.ceil(end / batch) + 1) * batch)
    .flatMap((row) => (row.open ? [] : [row.list]))
    .join(";");
  const loaded = useMemo(
    () => formatIds(allThreads.filter((id) => !picked.size || picked.has(id))),
    [allThreads, picked],
  );

  const window = viewport.width > 0 ? { side, ...scale.window, columns: scale.width } : null;
  const states = useQuery<ArrayBuffer>("timeline", window && { ...window, rows: asked });
  const locking = useQuery<ArrayBuffer>("timeline", window && lock ? { ...window, rows: asked, lock } : null);
  const load = useQuery<ArrayBuffer>("load", window && { ...window, rows: loaded });
  const markers = useQuery<Marker[]>("markers", window && overview.has.markers ? { ...window, repeat } : null);

  // Under a lock's intervals, the states are grey.
  const colours = activities.map((activity, at) => (!lock ? theme[activity] : at < 2 ? theme.idle : theme.blocked));
  const lockColours = colours.with(0, theme.holding).with(1, theme.waiting);
  return {
    theme,
    scale,
    height: viewport.height,
    top: viewport.top,
    rows,
    shown: Array.from({ length: Math.max(end - first, 0) }, (_, at) => first + at),
    picked,
    strips: useMemo(() => makeStrips(states, colours, stripHeight), [states.data, theme, !lock]),
    lockStrips: useMemo(() => makeStrips(locking, lockColours, stripHeight), [locking.data, theme]),
    load: useMemo(() => makeLoad(load, overview.cpus, theme, loadHeight), [load.data, theme]),
    markers: markers.data ?? [],
    moment,
  };
}
