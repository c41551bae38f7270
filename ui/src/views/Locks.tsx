// Each lock, and for the selected one its holders and waiters.
import { useEffect } from "preact/hooks";
import { Choice, Empty, Link, Toolbar } from "../components/controls";
import type { Column } from "../components/Grid";
import {
  barColumn,
  chosenColumns,
  Figure,
  followingFunctions,
  standardColumns,
  TableView,
  useTable,
} from "../components/tables";
import { amount, type Row, type Table, text, threadName, useOverview } from "../data";
import { instant } from "../format";
import { adjust, go, opening, useViewState } from "../state";
import { pinning } from "../timeline/Moment";

const details: [string, string][] = [
  ["", "Holders and waiters"],
  ["holder", "What holders did"],
  ["wait", "Longest waits"],
];

/** A wait on a condition and the like is usually a wait for work, and would dwarf the real contention. */
function waitBar(table: Table): Column<Row> {
  const contends = (row: Row) => !["condition", "semaphore", "barrier"].includes(text(row, "kind"));
  const bar = barColumn({ ...table, rows: table.rows.filter(contends) }, "wait_s", "waiting");
  return { ...bar, render: (row, shown) => contends(row) && bar.render(row, shown) };
}

function lockColumns(table: Table): Column<Row>[] {
  return [
    ...chosenColumns(table, ["lock"], ["kind"]),
    ...(table.rows.some((row) => row.cells.wait_s) ? [...chosenColumns(table, ["wait_s"]), waitBar(table)] : []),
    ...chosenColumns(
      table,
      ["spin_s", "Spin", "The part of the wait that was spent on a CPU"],
      ["hold_s"],
      ["hold_blocked_s", "Asleep", "The part of the hold in which the holder was blocked"],
      ["acquired"],
      ["contended_share", "Contended", "The share of attempts that had to wait"],
      ["culprit", "Most blamed", "The call site that held it during most of the waiting"],
    ),
  ];
}

function siteColumns(table: Table): Column<Row>[] {
  const blame = chosenColumns(table, ["blamed_s", "Blamed", "Others' waiting while this site held the lock"]);
  return [
    ...chosenColumns(table, ["function", "Call site"]),
    ...blame,
    ...blame.map(() => barColumn(table, "blamed_s", "holding")),
    ...chosenColumns(table, ["hold_s"], ["hold_p99_s", "p99 hold"], ["hold_max_s", "Max hold"]),
    ...chosenColumns(table, ["wait_s"], ["wait_p99_s", "p99 wait"], ["wait_max_s", "Max wait"]),
    ...chosenColumns(table, ["acquired"], ["failed", "Failed"], ["contended_share", "Contended"]),
  ];
}

function LongestWaits({ lock }: { lock: string }) {
  const overview = useOverview();
  const { moment } = useViewState("moment");
  const waiting = (row: Row) => pinning(amount(row, "thread"), amount(row, "start_s") + amount(row, "wait_s") / 2);
  const holder = (row: Row) =>
    amount(row, "holder") > 0 && (
      <Link to={pinning(amount(row, "holder"), amount(row, "held_at_s"))}>
        {threadName(overview, amount(row, "holder"))}
      </Link>
    );
  const columns: Column<Row>[] = [
    { title: "Wait", class: "number", width: 88, render: (row) => <Figure type="time" value={row.cells.wait_s} /> },
    { title: "From", class: "number muted", width: 110, render: (row) => instant(amount(row, "start_s"), 1e4) },
    { title: "Thread", width: 170, render: (row) => threadName(overview, amount(row, "thread")) },
    { title: "Waiting in", class: "code", render: (row) => text(row, "function") },
    {
      title: "Held by",
      hint: "For most of the wait. For a group of locks, the last holder",
      width: 170,
      render: holder,
    },
    { title: "Taken in", class: "code", render: (row) => text(row, "holder_function") },
  ];
  const behaviour = (table: Table) => ({
    passive: true,
    selected: table.rows.findIndex((row) => waiting(row).moment === moment),
    onSelect: (row: Row) => go(waiting(row)),
  });
  return (
    <TableView
      label="Longest waits"
      answer={useTable("lock_waits", { lock, sort: "", search: "", weight: "" })}
      columns={() => columns}
      behaviour={behaviour}
      empty={<Empty title="No wait for this lock was recorded" />}
    />
  );
}

function Sites({ lock, by }: { lock: string; by: string }) {
  const { function: selected, sort } = useViewState("function", "sort");
  return (
    <TableView
      label="Call sites"
      answer={useTable("locks", { lock, by: by || "site", sort: sort || "blamed_s", search: "", weight: "" })}
      columns={(table) =>
        table.columns.some(({ name }) => name === "held_s")
          ? standardColumns(table, ["lock"], "holding")
          : siteColumns(table)
      }
      behaviour={(table) => ({ ...followingFunctions(table, selected, "wall"), passive: true })}
    />
  );
}

export function Locks() {
  const { lock, by } = useViewState("lock", "by");
  const answer = useTable("locks", { weight: "" });
  // Without --locks there are only futex waits, which have no holders to show.
  const traced = useOverview().has.locks;
  const rows = (traced && answer.data?.rows) || [];
  useEffect(() => {
    if (!lock && rows[0]) adjust({ lock: text(rows[0], "lock") });
  }, [lock, answer.data]);

  const empty = traced ? (
    <Empty title="No lock was taken" />
  ) : (
    <Empty title="Locks were not recorded" command="spent --locks ./program">
      Record with --locks for each lock's wait and hold time, and for who held it. --kernel-locks does the same for the
      kernel's.
    </Empty>
  );
  const behaviour = (table: Table) => ({
    selected: table.rows.findIndex((row) => row.cells.lock === lock),
    onSelect: (row: Row, byKey: boolean) => (byKey ? adjust : go)({ lock: text(row, "lock") }),
  });
  return (
    <>
      <div class={rows.length ? "upper" : "loaded"}>
        <TableView
          label="Locks"
          answer={answer}
          columns={lockColumns}
          behaviour={traced ? behaviour : undefined}
          empty={empty}
        />
      </div>
      {lock && rows.length > 0 && (
        <>
          <Toolbar>
            <h2 class="code">{lock}</h2>
            <Choice label="Show" setting="by" choices={details} />
            <Link class="button" to={opening("flame", { holding: lock, weight: "wall" })}>
              Flame graph of its holders
            </Link>
          </Toolbar>
          {by === "wait" ? <LongestWaits lock={lock} /> : <Sites lock={lock} by={by} />}
        </>
      )}
    </>
  );
}
