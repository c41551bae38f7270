// What threads did with their lives, and what they waited for.
import { Bar, Choice, Empty, Toolbar } from "../components/controls";
import type { Column } from "../components/Grid";
import { chosenColumns, followingFunctions, standardColumns, TableView, useTable } from "../components/tables";
import { amount, type Overview, type Row, type Table, type Thread, useOverview } from "../data";
import { formatIds, go, opening, useViewState } from "../state";

const states = ["running", "runnable", "blocked"];

function threadColumns(table: Table): Column<Row>[] {
  const life = (row: Row) => states.reduce((sum, state) => sum + amount(row, `${state}_s`), 0);
  const longest = table.rows.reduce((most, row) => Math.max(most, life(row)), 1);

  return [
    ...chosenColumns(
      table,
      ["thread"],
      ["tid"],
      ["pid", "PID"],
      ["running_s"],
      ["runnable_s"],
      ["blocked_s"],
      ["stolen_s", "Stolen", "Taken by the hypervisor"],
      ["unknown_s", "Unknown", "Off the CPU for a cause that was not recorded"],
      ["switches", "Switches"],
    ),
    { title: "", render: (row) => <Bar parts={states.map((state) => [state, amount(row, `${state}_s`) / longest])} /> },
  ];
}

/** A click shows the functions of the row's thread or process. */
function picking(overview: Overview) {
  const isOf = (row: Row, thread?: Thread) =>
    overview.processes[thread?.process ?? 0]?.pid === row.cells.pid && (row.cells.tid ?? thread?.tid) === thread?.tid;
  const pick = (row: Row) => [...overview.threads.keys()].filter((id) => id && isOf(row, overview.threads[id]));
  return {
    passive: true,
    onSelect: (row: Row) => go(opening("functions", { threads: formatIds(pick(row)), search: "" })),
  };
}

export function Threads() {
  const overview = useOverview();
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
      <TableView
        label="Threads"
        answer={answer}
        columns={isThreads ? threadColumns : standardColumns}
        behaviour={() => picking(overview)}
      />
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
  const { by, function: selected } = useViewState("by", "function");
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
        behaviour={(table) => followingFunctions(table, selected, "blocked")}
        empty={empty}
      />
    </>
  );
}
