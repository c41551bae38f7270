// The selected function, with its callers and callees.
import type { ComponentChildren } from "preact";
import { useFilter, useQuery } from "../api";
import type { FunctionName } from "../data";
import { count, duration, percent, portion } from "../format";
import { opening, type State, useViewState } from "../state";
import { Link } from "./controls";
import { Name, position, selecting, showingSource } from "./names";

interface Neighbour {
  function: FunctionName;
  total: number;
  calls: number | null;
}

interface FunctionDetail {
  function: FunctionName;
  file: string;
  line: number;
  self: number;
  total: number;
  whole: number;
  calls: number | null;
  callers: Neighbour[];
  callees: Neighbour[];
}

/** A name and a time, over a bar of its share. */
function ShareLink(props: {
  name: FunctionName;
  time: number;
  share: number;
  calls?: number | null;
  to: Partial<State>;
}) {
  return (
    <Link class="share-link" to={props.to}>
      <span class="share-fill" style={{ width: portion(props.share) }} />
      <Name of={props.name} brief />
      {!!props.calls && (
        <span class="number muted" title="Calls">
          {count(props.calls)}×
        </span>
      )}
      <span class="number">{duration(props.time)}</span>
      <span class="number muted">{percent(props.share)}</span>
    </Link>
  );
}

function Neighbours({ title, list, total }: { title: string; list: Neighbour[]; total: number }) {
  return (
    <section aria-label={title}>
      <h3>{title}</h3>
      {list.map(({ function: name, total: time, calls }) => (
        <ShareLink key={name.id} name={name} time={time} calls={calls} share={time / total} to={selecting(name)} />
      ))}
      {!list.length && <p class="faint">None</p>}
    </section>
  );
}

export function Stat({ label, value, detail }: { label: string; value: string; detail?: ComponentChildren }) {
  return (
    <div class="stat">
      <span class="muted">{label}</span>
      <span>
        <strong>{value}</strong> <span class="muted">{detail}</span>
      </span>
    </div>
  );
}

export function FunctionPanel() {
  const { function: selected, view } = useViewState("function", "view");
  const { data, asked, loading } = useQuery<FunctionDetail | null>("function", { ...useFilter(), function: selected });
  return (
    <aside class="panel" aria-label="Function" aria-busy={loading}>
      {data && (
        <>
          <div>
            <h3>{asked?.function ? "Selected function" : "Hottest function"}</h3>
            <h2 class="code full-name" title={data.function.name}>
              {data.function.name}
            </h2>
            <p class="muted">{[data.function.module, position(data.file, data.line)].filter(Boolean).join(" · ")}</p>
          </div>
          <div class="stats">
            <Stat label="Self" value={duration(data.self)} detail={percent(data.self / data.whole)} />
            <Stat label="Total" value={duration(data.total)} detail={percent(data.total / data.whole)} />
            {data.calls !== null && <Stat label="Calls" value={count(data.calls)} />}
          </div>
          <div class="actions">
            <Link class="button" to={showingSource(data.function)}>
              Source
            </Link>
            {view !== "flame" && (
              <Link class="button" to={opening("flame", selecting(data.function))}>
                Flame graph
              </Link>
            )}
            <Link
              class="button"
              title="Count only the stacks that go through it"
              to={{ ...selecting(data.function), focus: data.function.name }}
            >
              Filter by it
            </Link>
          </div>
          <Neighbours title="Callers" list={data.callers} total={data.total} />
          <Neighbours title="Callees" list={data.callees} total={data.total} />
        </>
      )}
    </aside>
  );
}
