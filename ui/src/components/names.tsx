// Functions and stacks. Names come from the profiled program, and are only ever text nodes.

import { useContext } from "preact/hooks";
import type { FunctionName, Stack } from "../data";
import { baseName, plural } from "../format";
import { opening, type State, useViewState } from "../state";
import { Link } from "./controls";
import { FlexibleWidth } from "./Grid";

export const characterWidth = 7.2;

export function selecting(name: FunctionName | null): Partial<State> {
  return { function: name ? String(name.id) : "", line: "", holder: "", moment: "" };
}

export function showingSource(name: FunctionName, file = "", line = 0): Partial<State> {
  return opening("source", { ...selecting(name), line: line ? `${file}:${line}` : "" });
}

export function matches(name: FunctionName | null, search: string): boolean {
  return !!name && `${name.name}\n${name.module}`.toLowerCase().includes(search.toLowerCase());
}

/** The longest form that fits, with what was searched for marked. */
export function Name({ of, brief, inset = 0 }: { of: FunctionName; brief?: boolean; inset?: number }) {
  const { search } = useViewState("search");
  const room = (useContext(FlexibleWidth) - 24 - inset) / characterWidth;
  const label = brief ? of.brief : ([of.name, of.label].find(({ length }) => length <= room) ?? of.brief);
  const at = search ? label.toLowerCase().indexOf(search.toLowerCase()) : -1;
  return (
    <span class={`name ${of.origin}`} title={of.name}>
      {at < 0 ? label : label.slice(0, at)}
      {at >= 0 && <mark>{label.slice(at, at + search.length)}</mark>}
      {at >= 0 && label.slice(at + search.length)}
    </span>
  );
}

export function position(file: string, line: number): string {
  return file && line ? `${baseName(file)}:${line}` : "";
}

/** With a limit, runs of kernel and library frames give way first, so that the program's own code shows. */
export function StackList({ stack, limit, weight = "" }: { stack: Stack; limit?: number; weight?: string }) {
  const own = stack.frames.findIndex((frame) => frame.function.origin === "program");
  const skipped = limit && own > 4 ? own - 3 : 0;
  const frames = stack.frames.filter((_, at) => at === 0 || at > skipped).slice(0, limit);
  const more = stack.frames.length - frames.length - skipped + stack.more;
  return (
    <ol class="stack">
      {frames.map((frame, at) => (
        <>
          <li>
            <Link to={{ ...showingSource(frame.function, frame.file, frame.line), weight }}>
              <Name of={frame.function} brief />
              <span class="where">{position(frame.file, frame.line) || frame.function.module}</span>
            </Link>
          </li>
          {at === 0 && skipped > 0 && <li class="gap">{plural(skipped, "system frame")}</li>}
        </>
      ))}
      {more > 0 && <li class="gap">{plural(more, "more frame")}</li>}
    </ol>
  );
}
