// Source and assembly side by side, linked line to line.
import { useMemo, useState } from "preact/hooks";
import { useFilter, useQuery } from "../api";
import { Choice, Empty, Link, Loaded, Notes, Sentence, Toolbar, WeightChoice } from "../components/controls";
import { type Column, Grid } from "../components/Grid";
import { characterWidth, position as positionText } from "../components/names";
import { Figure, NothingSelected } from "../components/tables";
import type { FunctionName } from "../data";
import { baseName, count, duration, percent, portion } from "../format";
import { useKeys, useStateFor } from "../hooks";
import { adjust, go, opening, useViewState } from "../state";
import { highlight, longestLine } from "./highlight";

interface Cost {
  /** By event, from time. */
  weights: number[];
  /** The time in the functions that it called. */
  calls: number;
}

/** A source line. Its cost includes the code that was inlined into it, which `self` leaves out. */
interface Position extends Cost {
  location: number;
  function: number;
  file: string;
  line: number;
  self: number;
}

interface Instruction extends Cost {
  address: string;
  text: string;
  /** Its inline chain, from the innermost, as indices of positions. */
  positions: number[];
  label: number;
  jump: number;
  loops: number;
  /** The time of the basic block that it starts. */
  block: number | null;
}

interface Code {
  function: FunctionName;
  /** The function whose machine code this is: `function`, or one that it was inlined into. */
  holder: FunctionName;
  /** The time in its code, and with its callees. */
  self: number;
  total: number;
  /** Every function that has code of `function`. */
  holders: { function: FunctionName; total: number }[];
  instructions: Instruction[];
  positions: Position[];
  events: string[];
  notes: string[];
}

interface SourceText {
  file: string;
  caveat: string;
  lines: string[];
}

const rowHeight = 20;
const widthOf = (lines: string[]) =>
  Math.min(
    lines.reduce((most, { length }) => Math.max(most, length), 0),
    longestLine,
  ) *
    characterWidth +
  24;
const timeOf = (item?: Cost) => item?.weights[0] ?? 0;
const totalOf = (item?: Cost) => timeOf(item) + (item?.calls ?? 0);
const keyOf = ({ file, line }: Position) => `${file}:${line}`;

function heaviest<Item>(items: Item[], weigh: (item: Item) => number): Item | undefined {
  return items.reduce<Item | undefined>((best, item) => (!best || weigh(item) > weigh(best) ? item : best), undefined);
}

/** The time column, over a bar whose solid part is the item's own time, and a column for each event. */
function heatColumns<Item>(
  code: Code,
  hottest: number,
  of: (item: Item) => (Cost & { self?: number }) | undefined,
): Column<Item>[] {
  const time = (item: Item) => {
    const total = timeOf(of(item));
    return (
      total > 0 && (
        <>
          <span class="heat-fill inlined" style={{ width: portion(total / hottest) }} />
          <span class="heat-fill" style={{ width: portion((of(item)?.self ?? total) / hottest) }} />
          <Figure type="time" value={total} />
          <span class="heat-share">{percent(total / code.self)}</span>
        </>
      )
    );
  };
  const events = code.events.map((title, at): Column<Item> => {
    const render = (item: Item) => !!of(item)?.weights[at + 1] && count(of(item)?.weights[at + 1] ?? 0);
    return { title, hint: title, class: "number", width: 96, render };
  });
  const calls = (item: Item) => {
    const spent = of(item)?.calls ?? 0;
    return (
      spent > 0 && (
        <>
          <span class="heat-fill calls" style={{ width: portion(spent / code.total) }} />
          <Figure type="time" value={spent} />
        </>
      )
    );
  };
  return [
    ...(code.self
      ? [
          {
            title: "Self",
            hint: "With the code that was inlined there",
            class: "number heat",
            width: 126,
            render: time,
          },
        ]
      : []),
    ...(code.total > code.self
      ? [
          {
            title: "In calls",
            hint: "The time in the functions that it called",
            class: "number heat",
            width: 84,
            render: calls,
          },
        ]
      : []),
    ...events,
  ];
}

interface PaneProps {
  code: Code;
  /** The file in view, and the selected line in it. */
  file: string;
  line: number;
}

function FileTabs({ code, file }: PaneProps) {
  const hottestLines = useMemo(() => {
    const byFile = new Map<string, Position>();
    for (const position of code.positions) {
      if (totalOf(position) > totalOf(byFile.get(position.file))) byFile.set(position.file, position);
    }
    return [...byFile.values()].sort((a, b) => totalOf(b) - totalOf(a));
  }, [code]);
  return (
    <nav class="pane-title" aria-label="Files">
      {!hottestLines.some((position) => position.file === file) && <span class="current">{baseName(file)}</span>}
      {hottestLines.map((position) => (
        <Link
          key={position.file}
          to={{ line: keyOf(position) }}
          title={position.file}
          class={position.file === file ? "current" : undefined}
        >
          {baseName(position.file)}
        </Link>
      ))}
    </nav>
  );
}

function SourcePane(props: PaneProps) {
  const { code, file, line } = props;
  const { side } = useViewState("side");
  const byLine = useMemo(
    () => new Map(code.positions.filter((at) => at.file === file).map((at) => [at.line, at])),
    [code, file],
  );
  const [any] = byLine.values();
  const answer = useQuery<SourceText>("source", { side, location: any?.location ?? 0 });
  const source = answer.data?.file === file ? answer.data : undefined;

  // Without the text, the lines that have code are still worth listing.
  const numbers = useMemo(
    () => (source?.lines.length ? source.lines.map((_, at) => at + 1) : [...byLine.keys()].sort((a, b) => a - b)),
    [source, byLine],
  );
  const columns: Column<number>[] = [
    ...heatColumns<number>(code, timeOf(heaviest(code.positions, timeOf)), (number) => byLine.get(number)),
    { title: "Line", class: "number line-number", width: 54, render: String },
    {
      title: source?.lines.length ? "Source" : "",
      class: "listing",
      least: widthOf(source?.lines ?? []),
      render: (number) => highlight(source?.lines[number - 1] ?? ""),
    },
  ];
  return (
    <section class={source?.lines.length === 0 ? "pane without-text" : "pane"}>
      {" "}
      <FileTabs {...props} />
      {source?.caveat && (
        <p class="caveat">
          <Sentence text={source.caveat} />
        </p>
      )}
      {source && (
        <Grid
          label="Source"
          columns={columns}
          items={numbers}
          rowHeight={rowHeight}
          selected={numbers.indexOf(line)}
          revision={source}
          rowClass={(number) => (byLine.has(number) ? "has-code" : "")}
          onSelect={(number) => adjust({ line: `${file}:${number}` })}
        />
      )}
    </section>
  );
}

function InstructionText({ instruction, onJump }: { instruction: Instruction; onJump: (label: number) => void }) {
  const [, mnemonic = "", operands = ""] = /^(\S*)\s*(.*)$/.exec(instruction.text) ?? [];
  const jump = (event: Event) => {
    event.stopPropagation();
    onJump(instruction.jump);
  };
  return (
    <>
      <span class="loops" title={`In ${instruction.loops} loops`}>
        {Array.from({ length: Math.min(instruction.loops, 4) }, (_, at) => (
          <span key={at} />
        ))}
      </span>
      <span class="keyword" title={instruction.text}>
        {mnemonic.padEnd(9)}{" "}
      </span>
      {instruction.jump ? (
        <button type="button" class="jump" onClick={jump}>
          {operands}
        </button>
      ) : (
        operands
      )}
    </>
  );
}

function AssemblyPane({ code, file, line }: PaneProps) {
  const { instructions, positions } = code;
  const chain = (instruction?: Instruction) => (instruction?.positions ?? []).map((at) => positions[at] as Position);
  const onLine = (instruction: Instruction) => chain(instruction).some((at) => at.file === file && at.line === line);
  const [clicked, setClicked] = useStateFor<string | null>(String(code.holder.id), null);
  const [jumps, setJumps] = useState(0);
  const current = useMemo(() => {
    const chosen = instructions.find(({ address }) => address === clicked);
    if (chosen && (onLine(chosen) || !chosen.positions.length)) return chosen;
    return heaviest(positions.length ? instructions.filter(onLine) : instructions, totalOf);
  }, [code, file, line, clicked]);

  const select = (instruction?: Instruction) => {
    const position = chain(instruction).find((at) => at.file === file) ?? chain(instruction).at(-1);
    setClicked(instruction?.address ?? null);
    if (position) adjust({ line: keyOf(position) });
  };
  const jump = (label: number) => {
    select(instructions.find((instruction) => instruction.label === label));
    setJumps(jumps + 1);
  };
  const origin = (instruction: Instruction) => {
    const [innermost] = chain(instruction);
    return innermost && (innermost.file === file ? innermost.line : positionText(innermost.file, innermost.line));
  };
  const address = ({ address, label, block }: Instruction) => (
    <span title={block === null ? address : `${address} starts a basic block of ${duration(block)}`}>
      {label ? <span class="label">.L{label}</span> : address.slice(-6)}
    </span>
  );
  const columns: Column<Instruction>[] = [
    ...heatColumns<Instruction>(code, timeOf(heaviest(instructions, timeOf)), (instruction) => instruction),
    { title: "Address", class: "number line-number", width: 68, render: address },
    {
      title: "Instruction",
      class: "listing",
      most: widthOf(instructions.map(({ text }) => text)) + 64,
      render: (instruction) => <InstructionText instruction={instruction} onJump={jump} />,
    },
  ];
  if (positions.length) {
    const width = positions.every((at) => at.file === file) ? 56 : 132;
    columns.push({ title: "Line", class: "number line-number", width, render: origin });
  }
  return (
    <section class="pane">
      <nav class="pane-title" aria-label="Inline chain">
        <span class="current">Assembly</span>
        {chain(current).length > 1 &&
          chain(current)
            .toReversed()
            .map((at) => (
              <Link key={keyOf(at)} class="crumb" to={{ line: keyOf(at) }} title={at.file}>
                {positionText(at.file, at.line)}
              </Link>
            ))}
      </nav>
      <Grid
        label="Assembly"
        columns={columns}
        items={instructions}
        rowHeight={rowHeight}
        selected={current ? instructions.indexOf(current) : -1}
        revision={jumps}
        passive={positions.length > 0}
        rowClass={(instruction) =>
          `${onLine(instruction) ? "linked" : ""} ${instruction.block === null ? "" : "starts-block"}`
        }
        onSelect={select}
      />
    </section>
  );
}

function Listing({ code }: { code: Code }) {
  const { line: wanted } = useViewState("line");
  const ranked = useMemo(() => {
    const own = code.positions.filter((at) => at.function === code.function.id);
    return (own.length ? own : code.positions).toSorted((a, b) => totalOf(b) - totalOf(a));
  }, [code]);
  const split = wanted.lastIndexOf(":");
  const known = code.positions.some((at) => at.file === wanted.slice(0, split));
  const { file, line } = known
    ? { file: wanted.slice(0, split), line: Number(wanted.slice(split + 1)) }
    : (ranked[0] ?? { file: "", line: 0 });
  useKeys({
    n: () => {
      const next = ranked[ranked.findIndex((at) => at.file === file && at.line === line) + 1];
      const position = totalOf(next) ? next : ranked[0];
      if (position) adjust({ line: keyOf(position) });
    },
  });

  if (!code.total && !code.instructions.length) {
    return (
      <Empty title={`${code.function.brief} has no time here`}>Clear a filter, or choose another kind of time.</Empty>
    );
  }
  if (!code.instructions.length && !code.positions.length) {
    return (
      <Empty title={`There is no code to show for ${code.function.brief}`}>
        {code.function.origin === "bracketed"
          ? "This row is not a function."
          : "No sample landed in it, so its machine code was not kept, and it has no line information. Build with -g for its source."}
      </Empty>
    );
  }
  return (
    <>
      <div class="panes">
        {file && <SourcePane code={code} file={file} line={line} />}
        {code.instructions.length > 0 && <AssemblyPane code={code} file={file} line={line} />}
      </div>
      <Notes
        notes={file ? code.notes : ["There is no line information. Build with -g to see source here.", ...code.notes]}
      />
    </>
  );
}

function Title({ code }: { code: Code }) {
  const place = (holder: FunctionName) =>
    holder.id === code.function.id ? code.function.module : `inlined in ${holder.brief}`;
  const total = code.holders.find(({ function: { id } }) => id === code.holder.id)?.total ?? 0;
  return (
    <>
      <Link
        to={opening("functions", { function: String(code.function.id) })}
        title={code.function.name}
        class="title-link"
      >
        <h2 class="code">{code.function.label}</h2>
      </Link>
      {code.holders.length > 1 ? (
        <select
          aria-label="Machine code"
          value={String(code.holder.id)}
          onChange={(event) => go({ holder: event.currentTarget.value, line: "" })}
        >
          {code.holders.map((holder) => (
            <option key={holder.function.id} value={String(holder.function.id)}>
              {place(holder.function)} · {duration(holder.total)} in all
            </option>
          ))}
        </select>
      ) : (
        <span class="muted toolbar-note">
          <span>
            {place(code.holder)} · {duration(total)} in all
          </span>
        </span>
      )}
    </>
  );
}

const syntaxes: [string, string][] = [
  ["", "Intel"],
  ["att", "AT&T"],
];

export function Source() {
  const { function: selected, syntax, holder } = useViewState("function", "syntax", "holder");
  const answer = useQuery<Code | null>("code", { ...useFilter(), function: selected, syntax, holder });
  return (
    <>
      <Toolbar>
        {answer.data && <Title code={answer.data} />}
        <span class="spring" />
        <WeightChoice />
        <Choice label="Syntax" setting="syntax" choices={syntaxes} />
      </Toolbar>
      <Loaded answer={answer}>{(code) => (code ? <Listing code={code} /> : <NothingSelected />)}</Loaded>
    </>
  );
}
