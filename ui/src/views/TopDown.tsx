// What the processor's pipeline did with each function's cycles.
import { Bar, Choice, Empty, Legend, Toolbar } from "../components/controls";
import type { Column } from "../components/Grid";
import { standardColumns, TableView, useTable } from "../components/tables";
import { amount, type Row, type Table, useOverview } from "../data";
import { useViewState } from "../state";

const categories = [
  { column: "retiring", colour: "ideal", title: "Retiring" },
  { column: "frontend_bound", colour: "ok", title: "Front-end bound" },
  { column: "backend_bound", colour: "poor", title: "Back-end bound" },
  { column: "bad_speculation", colour: "over", title: "Bad speculation" },
];

const levels: [string, string][] = [
  ["", "Categories"],
  ["parts", "Their parts"],
];

function hasSplit(table?: Table): boolean {
  return !!table?.rows.some((row) => row.cells.retiring !== null);
}

function columnsOf(table: Table): Column<Row>[] {
  const split: Column<Row> = {
    title: "Pipeline slots",
    width: 180,
    grows: true,
    render: (row) => <Bar parts={categories.map(({ column, colour }) => [colour, amount(row, column)])} />,
  };
  return hasSplit(table) ? standardColumns(table).toSpliced(2, 0, split) : standardColumns(table);
}

function Slots() {
  const { by } = useViewState("by");
  const answer = useTable("uarch", { by, weight: "" });
  const [verdict, ...notes] = answer.data?.notes ?? [];
  return (
    <>
      <Toolbar>
        <Choice label="Level" setting="by" choices={levels} />
        {hasSplit(answer.data) && <Legend entries={categories.map(({ colour, title }) => [colour, title])} />}
      </Toolbar>
      <div class="verdicts">
        <h2>{verdict}</h2>
      </div>
      <TableView
        label="Top-down"
        answer={{ ...answer, data: answer.data && { ...answer.data, notes } }}
        columns={columnsOf}
      />
    </>
  );
}

export function TopDown() {
  return useOverview().has.uarch ? (
    <Slots />
  ) : (
    <Empty title="Top-down events were not recorded" command="spent --uarch ./program">
      Record with --uarch for CPI, miss rates, and the split into retiring, bad speculation, front-end bound and
      back-end bound. It needs a machine that gives access to the processor's counters.
    </Empty>
  );
}
