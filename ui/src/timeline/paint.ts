// Draws the timeline: the ruler, the CPUs in use, and the rows.
import { type Context, fitText } from "../canvas";
import { clamp, instant } from "../format";
import type { Range } from "../state";
import type { Theme } from "../theme";
import type { Load } from "./load";
import type { Moment } from "./Moment";
import { rowOfThread, type TimelineRow } from "./rows";
import type { Scale } from "./scale";
import type { Strips } from "./strips";

export const rulerHeight = 22;
export const loadHeight = 44;
export const headHeight = rulerHeight + loadHeight + 4;
export const rowHeight = 20;
export const stripHeight = 14;

export interface Marker extends Range {
  thread: number;
  name: string;
  kind: "mark" | "task" | "frame" | "paused" | "lost";
}

export interface Scene {
  theme: Theme;
  scale: Scale;
  height: number;
  /** How far the rows are scrolled. */
  top: number;
  rows: TimelineRow[];
  /** The indices of the rows in view. */
  shown: number[];
  picked: Set<number>;
  strips: Strips | null;
  lockStrips: Strips | null;
  load: Load | null;
  markers: Marker[];
  moment: Moment | null;
}

function rowTop(scene: Scene, row: number): number {
  return headHeight + row * rowHeight - scene.top;
}

/** Where a range is on the canvas. Far ends are pulled in, as a canvas loses precision on them. */
function extent(scale: Scale, range: Range): [number, number] {
  const left = clamp(scale.x(range.from), -10, scale.width + 10);
  return [left, clamp(scale.x(range.to), -10, scale.width + 10) - left];
}

function paintRuler(context: Context, { scale, theme, height }: Scene) {
  const tick = scale.tick(scale.step < 1000 ? 130 : 90);
  for (let time = Math.ceil(scale.window.from / tick) * tick; time <= scale.window.to; time += tick) {
    const x = Math.round(scale.x(time));
    context.fillStyle = theme.line;
    context.fillRect(x, 6, 1, height);
    context.fillStyle = theme.muted;
    const label = instant(time, tick);
    if (x + 5 + context.measureText(label).width < scale.width) context.fillText(label, x + 5, rulerHeight / 2 + 1);
  }
}

function paintStrip(context: Context, scale: Scale, strips: Strips | null, list: string, y: number) {
  const place = strips?.places.get(list);
  if (!strips || place === undefined) return;
  const [from, to] = [Math.max(strips.from, scale.window.from), Math.min(strips.to, scale.window.to)];
  const density = strips.image.width / (strips.to - strips.from);
  if (to <= from) return;
  const source = [(from - strips.from) * density, place, (to - from) * density, strips.height] as const;
  context.drawImage(strips.image, ...source, scale.x(from), y, scale.x(to) - scale.x(from), strips.height);
}

function paintLoad(context: Context, { scale, theme, load }: Scene) {
  context.fillStyle = theme.line;
  context.fillRect(0, rulerHeight + loadHeight, scale.width, 1);
  context.fillRect(0, rulerHeight, scale.width, 1);
  if (load) paintStrip(context, scale, load.strips, load.list, rulerHeight);
}

/** A command goes beside its process's life where there is room, which makes a build read as a chart of its steps. */
function paintCommand(context: Context, { scale, theme }: Scene, row: TimelineRow, y: number) {
  const [left, width] = extent(scale, row);
  context.fillStyle = theme.muted;
  if (row.open) {
    const start = Math.max(left, 0) + 6;
    const label = fitText(context, row.command || row.name, scale.width - start - 8);
    context.fillText(label, start, y + rowHeight / 2 + 1);
    return;
  }
  if (left > scale.width || left + width < 0) return;
  const [before, after] = [left - 12, scale.width - left - width - 12];
  const onRight = after >= before || after >= context.measureText(row.brief).width;
  if (Math.max(before, after) < 60) return;
  const label = fitText(context, row.brief, onRight ? after : before);
  context.fillText(
    label,
    onRight ? left + width + 6 : left - 6 - context.measureText(label).width,
    y + rowHeight / 2 + 0.5,
  );
}

function paintRows(context: Context, scene: Scene) {
  const inset = (rowHeight - stripHeight) / 2;
  for (const index of scene.shown) {
    const row = scene.rows[index] as TimelineRow;
    const y = rowTop(scene, index);
    const left = scene.picked.size && !row.threads.some((id) => scene.picked.has(id));
    context.globalAlpha = left ? 0.25 : 1;
    paintStrip(context, scene.scale, scene.strips, row.list, y + inset);
    context.globalAlpha = left ? 0.4 : 1;
    paintStrip(context, scene.scale, scene.lockStrips, row.list, y + inset);
    if (row.kind !== "thread") paintCommand(context, scene, row, y);
  }
  context.globalAlpha = 1;
}

function paintTag(context: Context, theme: Theme, label: string, x: number, y: number, width: number) {
  context.fillStyle = theme.text;
  context.beginPath();
  context.roundRect(x, y, width, 13, 2);
  context.fill();
  context.fillStyle = theme.surface;
  context.fillText(fitText(context, label, width - 6), Math.max(x, 0) + 3, y + 7);
}

/** A thread's tasks and frames are brackets along the top of its row. */
function paintThreadMarkers(context: Context, scene: Scene) {
  const places = new Map(scene.shown.flatMap((at) => (scene.rows[at]?.threads ?? []).map((id) => [id, at] as const)));
  for (const marker of scene.markers) {
    const row = places.get(marker.thread);
    if (row === undefined) continue;
    const [left, width] = extent(scene.scale, marker);
    const y = rowTop(scene, row) + 1;
    context.fillStyle = scene.theme.text;
    context.fillRect(left, y, Math.max(width - 1, 1), 1);
    context.fillRect(left, y, 1, 5);
    const labelWidth = context.measureText(marker.name).width + 7;
    if (marker.name && width > 2 * labelWidth)
      paintTag(context, scene.theme, marker.name, Math.max(left, 0), y, labelWidth);
  }
}

function paintRunMarkers(context: Context, { markers, scale, theme, height }: Scene) {
  for (const marker of markers.filter(({ thread }) => !thread)) {
    const [left, width] = extent(scale, marker);
    const gap = marker.kind === "paused" || marker.kind === "lost";
    context.globalAlpha = gap ? 0.3 : 0.7;
    context.fillStyle = gap ? theme.unknown : theme.text;
    context.fillRect(
      Math.round(left),
      rulerHeight,
      gap ? Math.max(width, 1) : 1,
      marker.kind === "frame" ? 13 : height,
    );
    context.globalAlpha = 1;
    const label = marker.name || marker.kind;
    const room = Math.min(context.measureText(label).width + 7, marker.kind === "mark" ? 160 : width - 1);
    if (room > 20) paintTag(context, theme, label, Math.max(Math.round(left), 0), rulerHeight + (gap ? 15 : 1), room);
  }
}

/** Outlines the stretch that was clicked, and draws an arrow from the thread that ended it. */
function paintMoment(context: Context, scene: Scene) {
  const { moment, scale, rows } = scene;
  const row = moment ? rowOfThread(rows, moment.thread) : -1;
  if (!moment || row < 0) return;
  const [left, width] = extent(scale, moment);
  const y = rowTop(scene, row);
  context.strokeStyle = context.fillStyle = scene.theme.text;
  context.lineWidth = 1.5;
  context.beginPath();
  context.roundRect(left - 0.5, y + 1.75, width + 1, rowHeight - 3.5, 2);
  context.stroke();

  const waker = rowOfThread(rows, moment.wait?.waker ?? 0);
  if (waker < 0 || waker === row) return;
  const [x, start] = [left + width, rowTop(scene, waker) + rowHeight / 2];
  const direction = Math.sign(row - waker);
  const tip = y + rowHeight / 2 - direction * (rowHeight / 2 - 2);
  context.fillRect(x - 0.75, start, 1.5, tip - start);
  context.beginPath();
  context.arc(x, start, 3, 0, 2 * Math.PI);
  context.moveTo(x, tip);
  context.lineTo(x - 4, tip - direction * 6);
  context.lineTo(x + 4, tip - direction * 6);
  context.fill();
}

export function paintTimeline(context: Context, scene: Scene) {
  context.font = `11px ${scene.theme.font}`;
  paintRuler(context, scene);
  paintLoad(context, scene);
  context.save();
  context.beginPath();
  context.rect(0, headHeight - 2, scene.scale.width, scene.height);
  context.clip();
  paintRows(context, scene);
  paintThreadMarkers(context, scene);
  paintMoment(context, scene);
  context.restore();
  paintRunMarkers(context, scene);
}
