// Which threads go on which row of the timeline.
import type { Overview, Process, Thread } from "../data";
import { formatIds, type Range } from "../state";

const fewRows = 32;

export interface TimelineRow extends Range {
  /** A "solo" is a process that has one thread. An open "process" is a heading for the threads below it. */
  kind: "solo" | "process" | "thread";
  open: boolean;
  /** The process after its last exec, and before its first. */
  processId: number;
  firstProcess: number;
  name: string;
  /** The pid or tid. */
  number: number;
  command: string;
  brief: string;
  /** How many of the process's ancestors are listed above it. */
  depth: number;
  threads: number[];
  /** The same, as the server takes them. */
  list: string;
  running: number;
}

function groupBy<Item>(items: Item[], keyOf: (item: Item) => number): Map<number, Item[]> {
  const groups = new Map<number, Item[]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return groups;
}

/** The threads that the timeline shows: those of one repeat, without the CPUs' idle tasks. */
export function shownThreads(overview: Overview, repeat: number): number[] {
  return [...overview.threads.keys()].filter((id) => {
    const process = overview.processes[overview.threads[id]?.process ?? 0];
    return id > 0 && process?.repeat === repeat && !process.idle;
  });
}

/** By process: the last that it became through execs. A shell that turns into the compiler is one step of a build. */
function finalProcesses({ processes }: Overview): number[] {
  const final = [...processes.keys()];
  for (let id = processes.length - 1; id > 0; id--) {
    const { execed, parent } = processes[id] as Process;
    if (execed && parent) final[parent] = final[id] ?? id;
  }
  return final;
}

interface Group {
  head: TimelineRow;
  members: TimelineRow[];
}

/** Puts each process after its parent and before its parent's next child, and sets the rows' depths. */
function inFamilyOrder(groups: Group[], { processes }: Overview, final: number[]): Group[] {
  const listed = new Set(groups.map(({ head }) => head.processId));
  const parentOf = ({ head }: Group) => {
    const parent = final[processes[head.firstProcess]?.parent ?? 0] ?? 0;
    return listed.has(parent) && parent !== head.processId ? parent : 0;
  };
  const children = groupBy(groups, parentOf);
  const ordered: Group[] = [];
  const pending = (children.get(0) ?? []).toReversed();
  for (let group = pending.pop(); group; group = pending.pop()) {
    ordered.push(group);
    for (const child of (children.get(group.head.processId) ?? []).toReversed()) {
      for (const row of [child.head, ...child.members]) row.depth = group.head.depth + 1;
      pending.push(child);
    }
  }
  return ordered;
}

export function buildRows(
  overview: Overview,
  ids: number[],
  closed: Set<number>,
  busiestFirst: boolean,
): TimelineRow[] {
  const thread = (id: number) => overview.threads[id] as Thread;
  const final = finalProcesses(overview);
  const order = (a: TimelineRow, b: TimelineRow) => (busiestFirst ? b.running - a.running : a.from - b.from);

  const makeRow = (kind: TimelineRow["kind"], processId: number, threads: number[]): TimelineRow => {
    const process = overview.processes[processId] as Process;
    const last = thread(threads.at(-1) ?? 0);
    return {
      kind,
      open: kind === "process" && !closed.has(processId),
      processId,
      firstProcess: threads.reduce((least, id) => Math.min(least, thread(id).process), processId),
      name: kind === "thread" ? last.name : process.name,
      number: kind === "thread" ? last.tid : process.pid,
      command: kind === "thread" ? "" : process.command,
      brief: kind === "thread" ? "" : process.brief,
      depth: 0,
      threads,
      list: formatIds(threads),
      from: threads.reduce((least, id) => Math.min(least, thread(id).from), Number.POSITIVE_INFINITY),
      to: threads.reduce((most, id) => Math.max(most, thread(id).to), 0),
      running: threads.reduce((sum, id) => sum + thread(id).running, 0),
    };
  };

  const groups = [...groupBy(ids, (id) => final[thread(id).process] ?? 0)].map(([processId, threads]) => {
    const byTid = [...groupBy(threads, (id) => thread(id).tid).values()];
    const head = makeRow(byTid.length > 1 ? "process" : "solo", processId, threads);
    return { head, members: head.open ? byTid.map((same) => makeRow("thread", processId, same)).sort(order) : [] };
  });
  groups.sort((a, b) => order(a.head, b.head));
  return (busiestFirst ? groups : inFamilyOrder(groups, overview, final)).flatMap(({ head, members }) => [
    head,
    ...members,
  ]);
}

/** Among many rows, such as a build's, those that ended before the window or began after it only get in the way. */
export function rowsAlive(rows: TimelineRow[], window: Range): TimelineRow[] {
  return rows.length > fewRows ? rows.filter((row) => row.from <= window.to && row.to >= window.from) : rows;
}

/** The row that draws the thread, or -1. */
export function rowOfThread(rows: TimelineRow[], thread: number): number {
  return rows.findIndex((row) => !row.open && row.threads.includes(thread));
}

/** The one thread that the row shows at that time, or 0. */
export function threadAt(overview: Overview, row: TimelineRow | undefined, { from, to }: Range): number {
  if (!row || row.kind === "process") return 0;
  return (
    row.threads.findLast((id) => (overview.threads[id]?.from ?? 0) < to && (overview.threads[id]?.to ?? 0) > from) ?? 0
  );
}
