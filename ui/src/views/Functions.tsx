// Bottom-up: where the time went, by function or by some other key.
import { Bar, Choice, Empty, Legend, Toolbar, WeightChoice } from "../components/controls";
import type { Column } from "../components/Grid";
import { showingSource } from "../components/names";
import { barColumn, chosenColumns, largest, standardColumns, TableView, useTable } from "../components/tables";
import { amount, type Row, type Table, text, useOverview } from "../data";
import { duration, percent } from "../format";
import { go, opening, type State, useViewState } from "../state";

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

function utilisationBar(table: Table): Column<Row> {
  const full = largest(table, "self_s");
  const render = (row: Row) => {
    const parts = utilisations.map(([name, title]) => ({ name, title, time: amount(row, `${name}_s`) }));
    const title = parts.flatMap(({ title, time }) => (time ? [`${title}: ${duration(time)}`] : [])).join("\n");

    return <Bar title={title} parts={parts.map(({ name, time }) => [name, time / full])} />;
  };
  return {
    title: "By utilisation",
    hint: "Self time, by how many of the CPUs were in use",
    width: 124,
    grows: true,
    render,
  };
}

function margin(row: Row) {
  const tie = row.cells.tied ? ". It cannot be told from the next row" : "";
  const title = `${duration(amount(row, "self_low_s"))} to ${duration(amount(row, "self_high_s"))}${tie}`;
  return amount(row, "margin_s") > 0 && <span title={title}>±{duration(amount(row, "margin_s"))}</span>;
}

function functionColumns(table: Table, parallel: boolean): Column<Row>[] {
  const events = table.columns.filter(
    ({ name, title, type }) => title && ["count", "real"].includes(type) && name !== "calls",
  );
  const margins: Column<Row> = {
    title: "95%",
    hint: "The 95% interval of self time",
    class: "number muted",
    width: 84,
    render: margin,
  };
  const ties: Column<Row> = { title: "", class: "tie", width: 14, render: (row) => row.cells.tied };
  return [
    ...chosenColumns(table, ["function"], ["self_s", "Self", "Time in the function itself"]),
    ...(table.rows.some((row) => row.cells.margin_s) ? [margins, ties] : []),
    { title: "Share", class: "number muted", width: 60, render: (row) => percent(amount(row, "self_s") / table.whole) },
    parallel && hasUtilisation(table) ? utilisationBar(table) : barColumn(table, "self_s"),
    ...chosenColumns(
      table,
      ["total_s", "Total", "Time in the function and all that it calls"],
      [parallel ? "elapsed_s" : "", "Elapsed", "Its share of elapsed time: a sample weighs 1/N while N threads run"],
      ["spin_s", "Spin", "CPU time spent waiting for another thread"],
      ["calls"],
      ...events.map(({ name }): [string] => [name]),
    ),
    ...chosenColumns(table, ["module"]).map((column) => ({
      ...column,
      width: Math.min(column.width ?? 140, 140),
      class: "muted",
    })),
  ];
}

/** A click on a module or a program lists its functions, and one on a line opens its source. */
function drillingDown(by: string) {
  const targets: Record<string, (row: Row) => Partial<State>> = {
    module: (row) => opening("functions", { module: text(row, "module"), search: "" }),
    program: (row) => opening("functions", { process: text(row, "program"), search: "" }),
    line: (row) => (row.function ? showingSource(row.function, text(row, "file"), amount(row, "line")) : {}),
  };
  const target = targets[by];
  return target && (() => ({ passive: true, onSelect: (row: Row) => go(target(row)) }));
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
  const overview = useOverview();
  const answer = useTable("report", { by: by === "calls" ? "" : by });
  // With one thread, utilisation and elapsed time add nothing to self time.
  const parallel = overview.threads.length > 2;
  const columns = answer.asked?.by ? standardColumns : (table: Table) => functionColumns(table, parallel);
  return (
    <>
      <Toolbar>
        <WeightChoice />
        <Choice
          label="Group by"
          setting="by"
          choices={overview.has.markers ? [...groupings, ["task", "Task"]] : groupings}
          resets={{ sort: "" }}
        />
        {!by && parallel && hasUtilisation(answer.data) && <Legend entries={utilisations} />}
      </Toolbar>
      {by === "calls" ? (
        <Calls />
      ) : (
        <TableView
          label="Functions"
          answer={answer}
          columns={columns}
          behaviour={drillingDown(String(answer.asked?.by))}
        />
      )}
    </>
  );
}
