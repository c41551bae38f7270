// What the recording has to say first. Each finding links to its evidence.
import type { ComponentChildren } from "preact";
import { useFilter, useQuery } from "../api";
import { Bar, Facts, Icon, Legend, Link, Loaded, Sentence } from "../components/controls";
import { Stat } from "../components/FunctionPanel";
import { Name, position, selecting, showingSource } from "../components/names";
import { amount, type FunctionName, type Row, type Table, text, useOverview } from "../data";
import { count, duration, percent, plural, portion } from "../format";
import { opening, type State } from "../state";
import { utilisations } from "./Functions";

interface Finding {
  kind: string;
  text: string;
  /** The terminal's command that shows its evidence. */
  command: string;
  function: FunctionName | null;
}

interface Program {
  name: string;
  runs: number;
  cpu: number;
  elapsed: number;
}

interface SummaryData {
  elapsed: number;
  cpu: number;
  /** What hotspots and the path divide. It leaves out the probes. */
  whole: number;
  processes: number;
  threads: number;
  findings: Finding[];
  hotspots: { function: FunctionName; file: string; line: number; self: number }[];
  path: { function: FunctionName; total: number }[];
  programs: Program[];
  commands: Program[];
  histogram: Table;
  collection: {
    source: string;
    clock: string;
    nmi: boolean;
    rate: number | null;
    samples: number;
    complete: number | null;
    lost: number;
    processor: string;
    kernel: string;
    started: number;
    status: number | null;
  };
}

const mostColumns = 33;
const aboutCollection = ["trust", "hint"];

/** The views that show what the terminal's commands do. A longer command goes by its first word. */
const evidence: Record<string, [title: string, view: string, settings?: Partial<State>]> = {
  report: ["Functions", "functions"],
  "report --by cpu": ["CPUs", "functions", { by: "cpu" }],
  "report --by program": ["Programs", "functions", { by: "program" }],
  "report --by rank": ["Ranks", "functions", { by: "rank" }],
  "threads --functions": ["Functions", "functions", { sort: "elapsed_s" }],
  tree: ["Call tree", "tree"],
  threads: ["Threads", "threads"],
  waits: ["Waits", "waits"],
  "waits --by thread": ["Waits", "waits", { by: "thread" }],
  locks: ["Locks", "locks"],
  calls: ["Calls", "functions", { by: "calls" }],
  uarch: ["Top-down", "topdown"],
};

function evidenceOf({ command, kind, function: name }: Finding): [string, Partial<State>] | undefined {
  const found = evidence[command] ?? evidence[command.split(" ")[0] ?? ""];
  if (found) return [found[0], opening(found[1], { ...selecting(name), ...found[2] })];
  if (name) return ["Source", showingSource(name)];
  if (kind === "hotspot") return ["Flame graph", opening("flame")];
  return kind === "warning" ? undefined : ["Threads", opening("threads")];
}

function Findings({ findings }: { findings: Finding[] }) {
  return (
    <ul class="findings">
      {findings.map((finding) => {
        const evidence = evidenceOf(finding);
        return (
          <li key={finding.text} class={finding.kind}>
            {evidence ? (
              <Link to={evidence[1]}>
                <Sentence text={finding.text} />
                <span class="evidence">
                  {evidence[0]}
                  <Icon name="right" />
                </span>
              </Link>
            ) : (
              <Sentence text={finding.text} />
            )}
          </li>
        );
      })}
    </ul>
  );
}

function Card({ title, aside, children }: { title: string; aside?: ComponentChildren; children: ComponentChildren }) {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

function Ranked(props: {
  to: Partial<State>;
  time: number;
  whole: number;
  colour: string;
  children: ComponentChildren;
}) {
  return (
    <Link class="ranked" to={props.to}>
      <span class="subject">{props.children}</span>
      <Bar parts={[[props.colour, props.time / props.whole]]} />
      <span class="number">{duration(props.time)}</span>
      <span class="number muted">{percent(props.time / props.whole)}</span>
    </Link>
  );
}

function Hotspots({ summary }: { summary: SummaryData }) {
  return (
    <Card title="Hottest functions" aside={<Link to={opening("functions")}>All functions</Link>}>
      {summary.hotspots.map(({ function: name, file, line, self }) => (
        <Ranked key={name.id} to={showingSource(name, file, line)} time={self} whole={summary.whole} colour="heat">
          <Name of={name} />
          <span class="where">{position(file, line) || name.module}</span>
        </Ranked>
      ))}
    </Card>
  );
}

function HotPath({ summary }: { summary: SummaryData }) {
  return (
    <Card title="Hottest call path" aside={<Link to={opening("flame")}>Flame graph</Link>}>
      {summary.path.map(({ function: name, total }, at) => (
        <Ranked key={at} to={opening("tree", selecting(name))} time={total} whole={summary.whole} colour="heat">
          {at > 0 && <span class="faint">↳</span>}
          <Name of={name} />
        </Ranked>
      ))}
    </Card>
  );
}

function Programs(props: { title: string; list: Program[]; measure: "cpu" | "elapsed"; whole: number }) {
  const to =
    props.measure === "cpu"
      ? opening("functions", { by: "program" })
      : opening("threads", { by: "process", sort: "elapsed_s" });
  return props.list.length ? (
    <Card title={props.title}>
      {props.list.map((program, at) => (
        <Ranked key={at} to={to} time={program[props.measure]} whole={props.whole} colour="running">
          <span class="name" title={program.name}>
            {program.name}
          </span>
          {program.runs > 1 && <span class="where">{plural(program.runs, "run")}</span>}
        </Ranked>
      ))}
    </Card>
  ) : null;
}

/** On a large machine, neighbouring numbers of CPUs share a column. */
function histogramColumns({ rows }: Table) {
  const size = Math.ceil(rows.length / mostColumns);
  return Array.from({ length: Math.ceil(rows.length / size) }, (_, at) => {
    const members = rows.slice(at * size, (at + 1) * size);
    const timeOf = (some: Row[]) => some.reduce((sum, row) => sum + amount(row, "elapsed_s"), 0);
    const parts = utilisations.map(([name]) => ({
      name,
      time: timeOf(members.filter((row) => text(row, "utilisation").toLowerCase() === name)),
    }));
    const [first, last] = [members[0]?.cells.cpus, members.at(-1)?.cells.cpus];
    return { first, range: first === last ? `${first}` : `${first} to ${last}`, parts, time: timeOf(members) };
  });
}

function Histogram({ table }: { table: Table }) {
  const columns = histogramColumns(table);
  const tallest = Math.max(...columns.map(({ time }) => time), 1);
  const labelEvery = Math.ceil(columns.length / 12);
  return (
    <Card title="Elapsed time by CPUs in use" aside={<Legend entries={utilisations} />}>
      <div class="histogram">
        {columns.map(({ first, range, parts, time }, at) => (
          <div key={range} title={`${range} in use for ${duration(time)}`}>
            <span class="plot">
              {time > 0 && (columns.length <= 9 || time === tallest) && <span>{duration(time)}</span>}
              {parts
                .toReversed()
                .map(
                  ({ name, time }) =>
                    time > 0 && (
                      <span
                        key={name}
                        class="column"
                        style={{ height: portion((0.8 * time) / tallest), background: `var(--${name})` }}
                      />
                    ),
                )}
            </span>
            <span class="muted">{at % labelEvery === 0 && first}</span>
          </div>
        ))}
      </div>
    </Card>
  );
}

function Collection({ summary }: { summary: SummaryData }) {
  const { collection: how } = summary;
  const clock = [how.clock, how.nmi && "by NMI"].filter(Boolean).join(", ");
  return (
    <Card title="How it was collected">
      <Facts
        facts={[
          ["Source", clock ? `${how.source}, on ${clock}` : how.source],
          ["Samples", `${count(how.samples)}${how.rate ? `, at ${count(how.rate)} a second on a busy CPU` : ""}`],
          ["Complete stacks", how.complete !== null && percent(how.complete)],
          ["Lost records", how.lost ? count(how.lost) : "None"],
          ["Exit status", how.status !== null && String(how.status)],
          ["Processor", how.processor],
          ["Kernel", how.kernel],
          [
            "Recorded",
            how.started > 0 &&
              new Date(how.started).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }),
          ],
        ]}
      />
      {summary.findings
        .filter(({ kind, text }) => aboutCollection.includes(kind) && !text.startsWith(`Source ${how.source}`))
        .map((finding) => (
          <p key={finding.text} class="remark">
            <Sentence text={finding.text} />
          </p>
        ))}
    </Card>
  );
}

function SummaryBody({ summary }: { summary: SummaryData }) {
  const { cpus, repeats } = useOverview();
  const findings = summary.findings.filter(({ kind }) => !aboutCollection.includes(kind));
  return (
    <div class="summary">
      <div class="stats headline">
        <Stat label="Elapsed" value={duration(summary.elapsed)} detail={repeats > 1 ? `mean of ${repeats} runs` : ""} />
        <Stat label="CPU time" value={duration(summary.cpu)} />
        <Stat label="CPUs in use" value={(summary.cpu / summary.elapsed || 0).toFixed(2)} detail={`of ${cpus}`} />
        <Stat
          label="Threads"
          value={count(summary.threads)}
          detail={summary.processes > 1 ? `in ${plural(summary.processes, "process", "processes")}` : ""}
        />
      </div>
      <div class="cards">
        {findings.length > 0 && (
          <Card title="Findings">
            <Findings findings={findings} />
          </Card>
        )}
        {summary.hotspots.length > 0 && <Hotspots summary={summary} />}
        {summary.path.length > 0 && <HotPath summary={summary} />}
      </div>
      <div class="cards">
        <Programs title="Programs, by CPU time" list={summary.programs} measure="cpu" whole={summary.cpu} />
        <Programs title="Longest commands" list={summary.commands} measure="elapsed" whole={summary.elapsed} />
        <Histogram table={summary.histogram} />
        <Collection summary={summary} />
      </div>
    </div>
  );
}

export function Summary() {
  const answer = useQuery<SummaryData>("summary", { ...useFilter(), weight: "" });
  return <Loaded answer={answer}>{(summary) => <SummaryBody summary={summary} />}</Loaded>;
}
