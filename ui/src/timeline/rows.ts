// Which threads go on which row of the timeline.
import type { Overview, Process, Thread } from "../data";
import { formatIds, type Range } from "../state";

export interface TimelineRow extends Range {
  /** A "solo" is a process that has one thread. An open "process" is a heading for the threads below it. */
  kind: "solo" | "process" | "thread";
  open: boolean;
  processId: number;
  name: string;
  /** The pid or tid. */
  number: number;
  command: string;
  threads: number[];
  /** The same, as the server takes them. */
  list: string;
  running: number;
}

function groupBy<Key>(ids: number[], keyOf: (id: number) => Key): Map<Key, number[]> {
  const groups = new Map<Key, number[]>();
  for (const id of ids) {
    const group = groups.get(keyOf(id));
    if (group) group.push(id);
    else groups.set(keyOf(id), [id]);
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
    const replaced = processes[id]?.replaced;
    if (replaced) final[replaced] = final[id] ?? id;
  }
  return final;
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
      name: kind === "thread" ? last.name : process.name,
      number: kind === "thread" ? last.tid : process.pid,
      command: kind === "thread" ? "" : process.command,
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
  return groups.sort((a, b) => order(a.head, b.head)).flatMap(({ head, members }) => [head, ...members]);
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
