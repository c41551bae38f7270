// What threads did with their lives, and what they waited for.
import { Bar, Choice, Empty, Toolbar } from "../components/controls";
import type { Column } from "../components/Grid";
import { standardColumns, TableView, useTable } from "../components/tables";
import { amount, type Row, type Table, useOverview } from "../data";
import { useViewState } from "../state";

const states = ["running", "runnable", "blocked"];

function threadColumns(table: Table): Column<Row>[] {
  const life = (row: Row) => states.reduce((sum, state) => sum + amount(row, `${state}_s`), 0);
  const longest = table.rows.reduce((most, row) => Math.max(most, life(row)), 1);
  const columns = table.columns.map((column) => ({ ...column, bar: false }));
  return [
    ...standardColumns({ ...table, columns }, ["timeline"]).filter(({ title }) => title),
    { title: "", render: (row) => <Bar parts={states.map((state) => [state, amount(row, `${state}_s`) / longest])} /> },
  ];
}

export function Threads() {
  const { by } = useViewState("by");
  const answer = useTable(by ? "processes" : "threads", { weight: "" });
  const isThreads = answer.data?.columns.some(({ name }) => name === "running_s");
  const choices: [string, string][] = [
    ["", "Threads"],
    ["process", "Processes"],
  ];
  return (
    <>
      <Toolbar>
        <Choice label="Show" setting="by" choices={choices} resets={{ sort: "" }} />
      </Toolbar>
      <TableView label="Threads" answer={answer} columns={isThreads ? threadColumns : standardColumns} />
    </>
  );
}

const waitGroupings: [string, string][] = [
  ["", "Function"],
  ["reason", "Reason"],
  ["thread", "Thread"],
  ["waker", "Waker"],
];

export function Waits() {
  const { by } = useViewState("by");
  const empty = useOverview().has.waits ? (
    <Empty title="No thread was blocked" />
  ) : (
    <Empty title="No waits were seen" command="spent --waits ./program">
      Record with --waits for every wait, with its object and the thread that ended it.
    </Empty>
  );
  return (
    <>
      <Toolbar>
        <Choice label="Group by" setting="by" choices={waitGroupings} resets={{ sort: "" }} />
      </Toolbar>
      <TableView
        label="Waits"
        answer={useTable("waits", { by, weight: "" })}
        columns={(table) => standardColumns(table, [], "waiting")}
        empty={empty}
      />
    </>
  );
}
