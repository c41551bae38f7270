// The one view state. It lives in the URL's fragment, so that Back, reload and a pasted link all work.
import { useEffect, useState } from "preact/hooks";

const defaults = {
  view: "",
  /** In a comparison, "before" shows the older recording. */
  side: "",
  /** The selected range, as `--time` takes it. */
  time: "",
  /** The range that the timeline shows. */
  zoom: "",
  /** The picked threads, such as "1,4-9". */
  threads: "",
  /** As the terminal's filters of these names, but `focus` is a function's whole name. */
  module: "",
  process: "",
  focus: "",
  holding: "",
  /** Which repeat the timeline shows. */
  repeat: "",
  /** "busiest" orders the timeline by CPU time, not by start. */
  order: "",
  weight: "",
  /** The selected function's id. */
  function: "",
  /** The selected source line, as "FILE:LINE". */
  line: "",
  /** For a function that was inlined, the id of the one whose machine code is shown. */
  holder: "",
  /** "att" for AT&T syntax. */
  syntax: "",
  lock: "",
  /** A point that was clicked on the timeline, as "THREAD@NANOSECONDS". */
  moment: "",
  search: "",
  /** How the view groups its rows. */
  by: "",
  /** A column's name, after a minus sign for the reverse of its usual order. */
  sort: "",
  inverted: "",
  /** The key of the node that fills the flame graph's width. */
  root: "",
};

export type State = typeof defaults;

/** The settings that narrow what is counted. */
export const filters = ["focus", "holding", "module", "process", "time", "threads"] as const;

function read(): State {
  const given = new URLSearchParams(location.hash.slice(1));
  const state = { ...defaults };
  for (const key of Object.keys(defaults) as (keyof State)[]) state[key] = given.get(key) ?? "";
  return state;
}

let current = read();
let pendingWrite = 0;
const listeners = new Set<(state: State) => void>();

function publish(state: State) {
  current = state;
  for (const listener of listeners) listener(state);
}

addEventListener("popstate", () => {
  clearTimeout(pendingWrite);
  publish(read());
});

/** The link to the current state with some changes. */
export function linkTo(changes: Partial<State>): string {
  const entries = Object.entries({ ...current, ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(entries).toString().replace(/%3A|%2C|%40/g, decodeURIComponent)}`;
}

function writeUrl() {
  clearTimeout(pendingWrite);
  history.replaceState(null, "", linkTo({}));
}

/** A step that Back undoes. */
export function go(changes: Partial<State>) {
  if (linkTo(changes) === linkTo({})) return;
  writeUrl();
  history.pushState(null, "", linkTo(changes));
  publish({ ...current, ...changes });
}

/** A continuous change, such as panning or typing. The URL lags a little, as browsers limit how often it may change. */
export function adjust(changes: Partial<State>) {
  publish({ ...current, ...changes });
  clearTimeout(pendingWrite);
  pendingWrite = window.setTimeout(writeUrl, 150);
}

/** The changes that open a view, dropping the settings that belonged to the last one. */
export function opening(view: string, changes: Partial<State> = {}): Partial<State> {
  return { view, by: "", sort: "", inverted: "", root: "", lock: "", ...changes };
}

export function currentState(): State {
  return current;
}

/** Renders the component again when one of these keys changes. */
export function useViewState<Key extends keyof State>(...keys: Key[]): Pick<State, Key> {
  const signature = () => JSON.stringify(keys.map((key) => current[key]));
  const [, setSignature] = useState(signature);
  useEffect(() => {
    const listener = () => setSignature(signature());
    listener();
    listeners.add(listener);
    return () => void listeners.delete(listener);
  }, []);
  return current;
}

/** Nanoseconds since the start of the run. */
export interface Range {
  from: number;
  to: number;
}

export function parseRange(text: string): Range | null {
  const [from = Number.NaN, to = Number.NaN] = text.split(":").map((seconds) => Math.round(Number(seconds) * 1e9));
  return to > from ? { from, to } : null;
}

export function formatRange({ from, to }: Range): string {
  return [from, to].map((time) => (time / 1e9).toFixed(9).replace(/\.?0+$/, "")).join(":");
}

/** Reads a list such as "1,4-9", leaving out ids from `limit` on. */
export function parseIds(text: string, limit: number): Set<number> {
  const ids = new Set<number>();
  for (const part of text.split(",").filter(Boolean)) {
    const [first = 0, last = first] = part.split("-").map(Number);
    for (let id = first; id <= last && id < limit; id++) ids.add(id);
  }
  return ids;
}

export function formatIds(ids: Iterable<number>): string {
  const runs: [number, number][] = [];
  for (const id of [...ids].sort((a, b) => a - b)) {
    const last = runs.at(-1);
    if (last?.[1] === id - 1) last[1] = id;
    else runs.push([id, id]);
  }
  return runs.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(",");
}
