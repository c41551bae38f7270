// The chart of CPUs in use.
import type { Answer } from "../api";
import type { Theme } from "../theme";
import { activities, makeStrips, type Strips } from "./strips";

export interface Load {
  strips: Strips | null;
  list: string;
  /** The number of CPUs at the top of the chart. */
  ceiling: number;
  /** The mean number of threads in each activity at that time. */
  at: (time: number) => number[];
}

/** The CPUs available, unless the program never came near them. */
function ceilingOf(means: Float32Array, cpus: number): number {
  let peak = 1;
  for (let at = 0; at < means.length; at += activities.length) {
    peak = Math.max(peak, (means[at] ?? 0) + (means[at + 1] ?? 0) - 0.01);
  }
  return Math.max(Math.min(cpus, 2 * 2 ** Math.ceil(Math.log2(peak))), Math.ceil(peak));
}

export function makeLoad(answer: Answer<ArrayBuffer>, cpus: number, theme: Theme, height: number): Load | null {
  const { data, asked } = answer;
  if (!data || !asked) return null;
  const means = new Float32Array(data);
  const ceiling = ceilingOf(means, cpus);
  const shares = new Uint8ClampedArray(
    means.map((mean, at) => (at % activities.length < 2 ? Math.ceil((255 * mean) / ceiling) : 0)),
  );
  const strips = makeStrips(
    { ...answer, data: shares.buffer },
    activities.map((activity) => theme[activity]),
    height,
  );
  const at = (time: number) => {
    const share = (time - Number(asked.from)) / (Number(asked.to) - Number(asked.from));
    const first = Math.floor(share * Number(asked.columns)) * activities.length;
    return first < 0 ? [] : [...means.subarray(first, first + activities.length)];
  };
  return { strips, list: String(asked.rows), ceiling, at };
}
