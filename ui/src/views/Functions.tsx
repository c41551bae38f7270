// Bottom-up: where the time went, by function or by some other key.
import { Bar, Choice, Empty, Legend, Toolbar, WeightChoice } from "../components/controls";
import type { Column } from "../components/Grid";
import { plainColumn, standardColumns, TableView, useTable } from "../components/tables";
import { amount, type Row, type Table } from "../data";
import { duration, percent } from "../format";
import { useViewState } from "../state";

export const utilisations = [
  ["idle", "Idle"],
  ["poor", "Poor"],
  ["ok", "Ok"],
  ["ideal", "Ideal"],
  ["over", "Over"],
] as const;

const groupings: [string, string][] = [
  ["", "Function"],
  ["line", "Line"],
  ["module", "Module"],
  ["program", "Program"],
  ["cpu", "CPU"],
  ["calls", "Calls"],
];

function hasUtilisation(table?: Table): boolean {
  return !!table?.rows.some((row) => utilisations.some(([name]) => amount(row, `${name}_s`) > 0));
}

/** Bars are scaled to the largest row, as in a flat profile every share of the whole is tiny. */
function selfBar(table: Table): Column<Row> {
  const largest = table.rows.reduce((most, row) => Math.max(most, amount(row, "self_s")), 1);
  const split = hasUtilisation(table);
  const render = (row: Row) => {
    const parts = utilisations.map(([name, title]) => ({ name, title, time: amount(row, `${name}_s`) }));
    const title = parts.flatMap(({ title, time }) => (time ? [`${title}: ${duration(time)}`] : [])).join("\n");
    if (!split) return <Bar parts={[["heat", amount(row, "self_s") / largest]]} />;
    return <Bar title={title} parts={parts.map(({ name, time }) => [name, time / largest])} />;
  };
  return {
    title: split ? "By utilisation" : "",
    hint: "Self time, by how many of the CPUs were in use",
    width: 124,
    render,
  };
}

function functionColumns(table: Table): Column<Row>[] {
  const named = (name: string, title: string, hint?: string) =>
    table.columns
      .filter((column) => column.name === name && table.rows.some((row) => row.cells[name]))
      .map((column) => plainColumn(column, title, hint));
  const interval = (row: Row) => {
    const [low, high] = [amount(row, "self_low_s"), amount(row, "self_high_s")];
    return (
      <span title={`${duration(low)} to ${duration(high)}`}>{high > low && `±${duration((high - low) / 2)}`}</span>
    );
  };
  const events = table.columns.filter(
    ({ name, title, type }) => title && type !== "time" && !/^(function|module|samples|calls|order)$/.test(name),
  );
  return [
    ...named("function", "Function"),
    ...named("self_s", "Self", "Time in the function itself"),
    { title: "Share", class: "number muted", width: 60, render: (row) => percent(amount(row, "self_s") / table.whole) },
    selfBar(table),
    { title: "95%", hint: "The 95% interval of self time", class: "number muted", width: 80, render: interval },
    ...named("total_s", "Total", "Time in the function and all that it calls"),
    ...named("elapsed_s", "Elapsed", "Its share of elapsed time: a sample weighs 1/N while N threads run"),
    ...named("spin_s", "Spin", "CPU time spent waiting for another thread"),
    ...named("calls", "Calls"),
    ...events.map((column) => plainColumn(column)),
    ...named("module", "Module").map((column) => ({ ...column, width: 128, class: "muted" })),
  ];
}

function Calls() {
  const empty = (
    <Empty title="Calls were not counted" command="spent --calls ./program">
      Record with --calls to count every call, and add --timed to time each one.
    </Empty>
  );
  return <TableView label="Calls" answer={useTable("calls")} empty={empty} />;
}

export function Functions() {
  const { by } = useViewState("by");

  const answer = useTable("report", { by: by === "calls" ? "" : by });
  const columns = answer.asked?.by ? standardColumns : functionColumns;
  return (
    <>
      <Toolbar>
        <WeightChoice />
        <Choice label="Group by" setting="by" choices={groupings} resets={{ sort: "" }} />
        {!by && hasUtilisation(answer.data) && <Legend entries={utilisations} />}
      </Toolbar>
      {by === "calls" ? <Calls /> : <TableView label="Functions" answer={answer} columns={columns} />}
    </>
  );
}
