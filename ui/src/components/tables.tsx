// The server's tables in a grid. The server sorts and searches them, and sends more rows as they are scrolled to.
import type { ComponentChildren } from "preact";
import { type Answer, type Parameters, useFilter, useQuery } from "../api";
import { amount, type Row, type Table, type TableColumn, text } from "../data";
import { baseName, count, duration, percent } from "../format";
import { useStateFor } from "../hooks";
import { adjust, filters, go, useViewState } from "../state";
import { Bar, Empty, Loaded, Notes } from "./controls";
import { type Column, Grid, type GridProps } from "./Grid";
import { characterWidth, Name, selecting, showingSource } from "./names";

const firstRows = 200;

export interface TableAnswer<Data extends Table = Table> extends Answer<Data> {
  more: () => void;
}

export function useTable<Data extends Table>(endpoint: string, parameters: Parameters = {}): TableAnswer<Data> {
  const { sort, search } = useViewState("sort", "search");
  const asked = { ...useFilter(), sort, search, ...parameters };
  const [limit, setLimit] = useStateFor(JSON.stringify(asked), firstRows);
  const answer = useQuery<Data>(endpoint, { ...asked, limit });
  const more = () => {
    if (!answer.loading && answer.data && answer.data.count > limit) setLimit(limit * 4);
  };
  return { ...answer, more };
}

const figures: Partial<Record<TableColumn["type"], (value: number) => string>> = {
  id: String,
  count,
  time: duration,
  share: percent,
  real: (value) => (Math.abs(value) >= 100 ? count(value) : value.toFixed(2)),
};

/** The exact figure is in the title, as the terminal's CSV has it. */
export function Figure({ type, value }: { type: TableColumn["type"]; value: Row["cells"][string] | undefined }) {
  if (value === null || value === undefined) {
    return (
      <span class="faint" title="Unavailable">
        –
      </span>
    );
  }
  const exact = type === "time" ? `${(Number(value) / 1e9).toFixed(9)} s` : String(value);
  return (
    <span class={value === 0 ? "faint" : undefined} title={exact}>
      {figures[type]?.(Number(value)) ?? value}
    </span>
  );
}

function plainColumn(column: TableColumn): Column<Row> {
  const { title } = column;
  const numeric = column.type in figures;
  const ownName = column.type === "function" && column.name === "function";
  return {
    title,
    sort: column.name,
    class: numeric ? "number" : column.type === "function" ? "code" : "",
    width: numeric ? Math.max(column.type === "count" ? 92 : 76, title.length * 6.5 + 28) : undefined,
    render: (row) =>
      ownName && row.function ? (
        <Name of={row.function} />
      ) : (
        <Figure type={column.type} value={row.cells[column.name]} />
      ),
  };
}

/** Text columns whose values are short get only the room that they need. */
function fitted(table: Table, column: TableColumn): Column<Row> {
  const plain = plainColumn(column);
  if (column.name === "file")
    return {
      ...plain,
      width: 200,
      render: (row) => <span title={text(row, "file")}>{baseName(text(row, "file"))}</span>,
    };
  const longest = table.rows.reduce((most, row) => Math.max(most, text(row, column.name).length), column.title.length);
  return column.type === "text" && longest < 24
    ? { ...plain, width: longest * 7 + 26 }
    : { ...plain, most: Math.max(longest * characterWidth + 32, 280) };
}

/** Those of the named columns that have a value in some row. A name may come with a title and a hint. */
export function chosenColumns(table: Table, ...wanted: [name: string, title?: string, hint?: string][]): Column<Row>[] {
  return wanted.flatMap(([name, title, hint]) =>
    table.columns
      .filter((column) => column.name === name && table.rows.some((row) => row.cells[name]))
      .map((column) => ({ ...fitted(table, { ...column, title: title ?? column.title }), hint })),
  );
}

/** Bars are scaled to the largest row, as in a flat profile every share of the whole is tiny. */
export function largest(table: Table, name: string): number {
  return table.rows.reduce((most, row) => Math.max(most, amount(row, name)), 1);
}

export function barColumn(table: Table, name: string, colour = "heat"): Column<Row> {
  const full = largest(table, name);
  return { title: "", width: 104, grows: true, render: (row) => <Bar parts={[[colour, amount(row, name) / full]]} /> };
}

/** The columns that the terminal shows, but those in `omitted`. Names come first. */
export function standardColumns(table: Table, omitted: string[] = [], colour = "heat"): Column<Row>[] {
  const shown = table.columns.filter((column) => column.title && !omitted.includes(column.name));
  const isName = (column: TableColumn) => ["text", "function", "id"].includes(column.type);
  return [...shown.filter(isName), ...shown.filter((column) => !isName(column))].flatMap((column) =>
    column.bar ? [fitted(table, column), barColumn(table, column.name, colour)] : [fitted(table, column)],
  );
}

type Behaviour = Pick<GridProps<Row>, "selected" | "passive" | "onSelect" | "onOpen" | "rowClass">;

/** A click selects the row's function, and a double click opens its source, with `weight` if that is given. */
export function followingFunctions(table: Table, selected: string, weight?: string): Behaviour {
  if (!table.rows.some((row) => row.function)) return {};
  return {
    selected: table.rows.findIndex((row) => String(row.function?.id) === selected),
    onSelect: (row, byKey) => (byKey ? adjust : go)(selecting(row.function)),
    onOpen: (row) => row.function && go({ ...showingSource(row.function), ...(weight && { weight }) }),
  };
}

export function TableView<Data extends Table>(props: {
  label: string;
  answer: TableAnswer<Data>;
  columns?: (table: Data) => Column<Row>[];
  behaviour?: (table: Data) => Behaviour;
  empty?: ComponentChildren;
}) {
  const { function: selected } = useViewState("function");
  const search = props.answer.asked?.search;
  const content = (table: Data) => {
    if (!table.count && search) return <Empty title={`Nothing here matches “${search}”`} />;
    if (!table.count) return props.empty ?? <NothingSelected />;
    return (
      <Grid
        label={props.label}
        columns={(props.columns ?? standardColumns)(table)}
        items={table.rows}
        onNearEnd={props.answer.more}
        {...(props.behaviour?.(table) ?? followingFunctions(table, selected))}
      />
    );
  };
  return (
    <Loaded answer={props.answer}>
      {(table) => (
        <>
          {content(table)}
          {(table.count > 0 || !props.empty) && <Notes notes={table.notes} />}
        </>
      )}
    </Loaded>
  );
}

export function NothingSelected() {
  const state = useViewState("weight", ...filters);
  const what = state.weight === "blocked" ? "No blocked time" : "No time";
  return filters.some((setting) => state[setting]) ? (
    <Empty title={`${what} in this selection`}>Press Escape to clear a filter.</Empty>
  ) : (
    <Empty title={`${what} was recorded`} />
  );
}
