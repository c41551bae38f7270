// A table that renders only the rows in view.
import { type ComponentChildren, createContext } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { clamp, pixels } from "../format";
import { reveal, useKeys, useViewport } from "../hooks";
import { go, useViewState } from "../state";

const headerHeight = 30;
const overscan = 6;
const edgeMargin = 4;
const mostGrowth = 240;
const leastFlexibleWidth = 150;

/** The width of a column that has none of its own. */
export const FlexibleWidth = createContext(Number.POSITIVE_INFINITY);

export interface Column<Item> {
  title: string;
  /** The column of the server's table by which a click on the title sorts. */
  sort?: string;
  /** Says what the column means. */
  hint?: string;
  /** In pixels. Columns without one share what is left. */
  width?: number;
  /** For a column without a width: below this, the table scrolls sideways. */
  least?: number;
  /** For a column without a width: all that it could use, so that names stay near their figures. */
  most?: number;
  /** For a column with a width: it takes some of any room that is left over. */
  grows?: boolean;
  class?: string;
  /** `shown` is the items in view. */
  render: (item: Item, shown: Item[]) => ComponentChildren;
}

export interface GridProps<Item> {
  label: string;
  columns: Column<Item>[];
  items: Item[];
  rowHeight?: number;
  /** An index, or -1. It is kept in view. */
  selected?: number;
  /** A change in it brings the selected row back into view, with some rows around it. */
  revision?: unknown;
  /** Whether the arrow keys belong to another grid. */
  passive?: boolean;
  rowClass?: (item: Item) => string;
  onSelect?: (item: Item, byKey: boolean) => void;
  onOpen?: (item: Item) => void;
  onNearEnd?: () => void;
}

function Heading<Item>({ column }: { column: Column<Item> }) {
  const { sort } = useViewState("sort");
  const active = !!column.sort && sort.replace(/^-/, "") === column.sort;
  const descending = sort.startsWith("-") !== !!column.class?.includes("number");
  return (
    <th
      class={column.class}
      title={column.hint}
      style={column.width ? { width: pixels(column.width) } : {}}
      aria-sort={active ? (descending ? "descending" : "ascending") : undefined}
    >
      {column.sort ? (
        <button type="button" onClick={() => go({ sort: sort === column.sort ? `-${sort}` : column.sort })}>
          {column.title}
        </button>
      ) : (
        column.title
      )}
    </th>
  );
}

function layOut<Item>(wanted: Column<Item>[], room: number) {
  const leastWidth = wanted.reduce((sum, column) => sum + (column.width ?? column.least ?? leastFlexibleWidth), 0);
  const flexibleWidth =
    leastFlexibleWidth + Math.max(room - leastWidth, 0) / wanted.filter(({ width }) => !width).length;
  const columns = wanted.map((column) =>
    !column.width && column.most && column.most < flexibleWidth ? { ...column, width: column.most } : column,
  );
  if (columns.some(({ width }) => !width)) return { columns, leastWidth, flexibleWidth };

  const growth = clamp(room - edgeMargin - columns.reduce((sum, { width = 0 }) => sum + width, 0), 0, mostGrowth);
  const grown = columns.map((column) => (column.grows ? { ...column, width: (column.width ?? 0) + growth } : column));
  return { columns: [...grown, { title: "", class: "filler", render: () => null }], leastWidth, flexibleWidth };
}

export function Grid<Item>(props: GridProps<Item>) {
  const { items, selected = -1, rowHeight = 26 } = props;
  const scroller = useRef<HTMLDivElement>(null);
  const viewport = useViewport(scroller);
  const page = Math.ceil(viewport.height / rowHeight);
  const firstShown = clamp(Math.floor(viewport.top / rowHeight), 0, Math.max(items.length - page, 0));
  const first = Math.max(firstShown - overscan, 0);
  const end = Math.min(firstShown + page + overscan, items.length);
  const shown = items.slice(firstShown, firstShown + page);

  const revealSelected = (around: number) => () => {
    if (selected >= 0)
      reveal(scroller.current, (selected - around) * rowHeight, (selected + 1 + around) * rowHeight, headerHeight);
  };
  useLayoutEffect(revealSelected(0), [selected]);
  useLayoutEffect(revealSelected(Math.floor(page / 3)), [props.revision, page > 0]);
  useEffect(() => {
    if (end + page >= items.length) props.onNearEnd?.();
  }, [end, items]);

  const step = (rows: number) => () => {
    const item = items[clamp(selected + rows, 0, items.length - 1)];
    (document.activeElement as HTMLElement | null)?.blur();
    if (item) props.onSelect?.(item, true);
  };
  const open = () => {
    const item = items[Math.max(selected, 0)];
    if (item) props.onOpen?.(item);
  };
  const steps = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1, PageDown: page - 2, PageUp: 2 - page, Home: -items.length };
  const keys = Object.fromEntries(Object.entries(steps).map(([key, rows]) => [key, step(rows)]));
  useKeys(props.passive || !props.onSelect ? {} : { ...keys, Enter: open });

  const { columns, leastWidth, flexibleWidth } = layOut(props.columns, viewport.width);
  return (
    <FlexibleWidth.Provider value={flexibleWidth}>
      <div ref={scroller} class={props.onSelect ? "grid selectable" : "grid"}>
        <table aria-label={props.label} style={{ minWidth: pixels(leastWidth), "--row": pixels(rowHeight) }}>
          <thead>
            <tr>
              {columns.map((column, at) => (
                <Heading key={at} column={column} />
              ))}
            </tr>
          </thead>
          <tbody style={{ "--above": pixels(first * rowHeight), "--below": pixels((items.length - end) * rowHeight) }}>
            {items.slice(first, end).map((item, at) => (
              <tr
                key={first + at}
                class={props.rowClass?.(item)}
                aria-selected={first + at === selected}
                onClick={() => props.onSelect?.(item, false)}
                onDblClick={() => props.onOpen?.(item)}
              >
                {columns.map((column, place) => (
                  <td key={place} class={column.class}>
                    {column.render(item, shown)}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </FlexibleWidth.Provider>
  );
}
