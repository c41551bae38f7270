// The shapes of the server's answers. Times are nanoseconds.
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Range } from "./state";

export interface FunctionName {
  id: number;
  name: string;
  /** Shortened for a table, and further for a box of the flame graph. */
  label: string;
  brief: string;
  module: string;
  origin: "program" | "system" | "kernel" | "bracketed";
}

export interface Process {
  pid: number;
  name: string;
  command: string;
  /** The command, cut down to what tells it from the next. */
  brief: string;
  parent: number;
  /** It replaced its parent by an exec. */
  execed: boolean;
  repeat: number;
  idle: boolean;
}

export interface Thread extends Range {
  process: number;
  tid: number;
  name: string;
  running: number;
}

/** Processes and threads are indexed by id, and id 0 is none. */
export interface Overview {
  file: string;
  /** The file that it is compared with. */
  before: string | null;
  program: string;
  command: string;
  duration: number;
  cpus: number;
  repeats: number;
  has: Record<"stacks" | "waits" | "locks" | "calls" | "uarch" | "markers" | "unknown", boolean>;
  /** The largest few of the program's own. */
  modules: string[];
  processes: Process[];
  threads: Thread[];
}

export const OverviewContext = createContext<Overview>({} as Overview);

export function useOverview(): Overview {
  return useContext(OverviewContext);
}

export function threadName(overview: Overview, id: number): string {
  const thread = overview.threads[id];
  return thread ? `${thread.name} ${thread.tid}` : "";
}

export interface Stack {
  /** From the leaf outwards. */
  frames: { function: FunctionName; file: string; line: number }[];
  more: number;
}

export interface TableColumn {
  name: string;
  type: "text" | "function" | "id" | "count" | "time" | "address" | "share" | "real";
  /** Empty for a column that the terminal leaves out too. */
  title: string;
  bar: boolean;
}

export interface Row {
  /** Null is unavailable, which is not the same as 0. */
  cells: Record<string, string | number | null>;
  function: FunctionName | null;
}

export interface Table {
  columns: TableColumn[];
  /** The first few of `count`. */
  rows: Row[];
  count: number;
  whole: number;
  notes: string[];
}

export function amount(row: Row, column: string): number {
  return Number(row.cells[column] ?? 0);
}

export function text(row: Row, column: string): string {
  return String(row.cells[column] ?? "");
}
