// Two recordings: the verdict on each function, and a flame graph of the change.
import { Choice, Sentence, Toolbar, WeightChoice } from "../components/controls";
import { Stat } from "../components/FunctionPanel";
import type { Column } from "../components/Grid";
import { chosenColumns, TableView, useTable } from "../components/tables";
import { amount, type Row, type Table, text } from "../data";
import { change, count, duration, percent, portion, sentence } from "../format";
import { useViewState } from "../state";
import type { Theme } from "../theme";
import { type Colouring, Flame } from "./FlameGraph";
import type { CallNode } from "./nodes";

interface Diff extends Table {
  sentence: string;
  basis: string;
  measures: Table;
  counts: Table;
}

/** `amount` is from -1, much faster, to 1, much slower. */
function changeColour(amount: number, { dark }: Theme): string {
  const strength = Math.min(Math.abs(amount), 1);
  const lightness = dark ? 0.74 - 0.04 * strength : 0.93 - 0.17 * strength;
  return `oklch(${lightness} ${0.004 + 0.14 * strength} ${amount > 0 ? 42 : 250})`;
}

/** Boxes have the widths of the recording that is shown, and the colour of the change from before to after. */
function byChange(showsBefore: boolean): Colouring {
  const totals = (node: CallNode) =>
    (showsBefore ? [node.total, node.otherTotal] : [node.otherTotal, node.total]) as [number, number];
  return {
    parameters: { compare: 1 },
    colour: (node, theme) => {
      const [before, after] = totals(node);
      return changeColour((2 * (after - before)) / Math.max(before, after, 1), theme);
    },
    legend: (theme) => [
      [changeColour(-1, theme), "Less time"],
      [changeColour(0, theme), "The same"],
      [changeColour(1, theme), "More time"],
    ],
    facts: (node) => {
      const [before, after] = totals(node);
      return [
        ["Before", duration(before)],
        ["After", duration(after)],
        ["Change", `${change(after - before)}${before ? ` · ${percent(Math.abs(after - before) / before)}` : ""}`],
      ];
    },
  };
}

function Verdict({ row }: { row: Row }) {
  return <span class={`verdict ${text(row, "verdict")}`}>{sentence(text(row, "verdict"))}</span>;
}

/** The change as a dot within its interval, on an axis whose middle is no change. */
function intervalColumn(table: Table): Column<Row> {
  const ends = table.rows.flatMap((row) => [amount(row, "change_low_s"), amount(row, "change_high_s")]);
  const reach = 2.1 * ends.reduce((most, end) => Math.max(most, Math.abs(end)), 1);
  const render = (row: Row) => {
    const [low, high] = [amount(row, "change_low_s"), amount(row, "change_high_s")];
    return (
      <span class={`interval ${text(row, "verdict")}`} title={`${change(low)} to ${change(high)}`}>
        <span class="whisker" style={{ left: portion(0.5 + low / reach), width: portion((high - low) / reach) }} />
        <span class="dot" style={{ left: portion(0.5 + amount(row, "change_s") / reach) }} />
      </span>
    );
  };
  return { title: "Change and its interval", class: "centred", width: 260, grows: true, render };
}

function diffColumns(table: Table): Column<Row>[] {
  return [
    ...chosenColumns(table, ["function"], ["before_s"], ["after_s"]),
    { title: "Change", sort: "change_s", class: "number", width: 92, render: (row) => change(amount(row, "change_s")) },
    intervalColumn(table),
    { title: "Verdict", sort: "verdict", width: 96, render: (row) => <Verdict row={row} /> },
    ...chosenColumns(table, ["module", "Module"]).map((column) => ({ ...column, width: 150, class: "muted" })),
  ];
}

const mostMeasures = 6;

function Measures({ diff }: { diff: Diff }) {
  const measures = [
    ...diff.measures.rows.map((row) => ({
      row,
      value: `${duration(amount(row, "before_s"))} → ${duration(amount(row, "after_s"))}`,
    })),
    ...diff.counts.rows.map((row) => ({
      row,
      value: `${count(amount(row, "before"))} → ${count(amount(row, "after"))}`,
    })),
  ];
  return (
    <div class="verdicts">
      <div>
        <h2>{diff.sentence}</h2>
        <p class="muted">
          <Sentence text={diff.basis} />
        </p>
      </div>
      <div class="stats">
        {" "}
        {measures
          .filter(({ row }) => row.cells.verdict !== "unclear" || /^(elapsed|CPU) time$/i.test(text(row, "measure")))
          .slice(0, mostMeasures)
          .map(({ row, value }) => (
            <Stat
              key={text(row, "measure")}
              label={sentence(text(row, "measure"))}
              value={value}
              detail={<Verdict row={row} />}
            />
          ))}
      </div>
    </div>
  );
}

const modes: [string, string][] = [
  ["", "Self time"],
  ["total", "Total time"],
  ["flame", "Flame graph"],
];

function Verdicts({ by }: { by: string }) {
  const answer = useTable<Diff>("diff", { by });
  return (
    <>
      {answer.data && <Measures diff={answer.data} />}
      <TableView label="Changes" answer={answer} columns={diffColumns} />
    </>
  );
}

export function Compare() {
  const { by, side } = useViewState("by", "side");
  const mode = <Choice label="Compare" setting="by" choices={modes} resets={{ sort: "" }} />;
  if (by === "flame") return <Flame colouring={byChange(side === "before")}>{mode}</Flame>;
  return (
    <>
      <Toolbar>
        {mode}
        <WeightChoice />
      </Toolbar>
      <Verdicts by={by} />
    </>
  );
}
