// The call tree, with its hot paths open.
import { useMemo, useState } from "preact/hooks";
import { Bar, Icon, InvertChoice, Loaded, Toolbar, WeightChoice } from "../components/controls";
import { type Column, Grid } from "../components/Grid";
import { matches, Name, selecting, showingSource } from "../components/names";
import { Figure, NothingSelected } from "../components/tables";
import { clamp, percent, pixels } from "../format";
import { useKeys, useStateFor } from "../hooks";
import { adjust, go, useViewState } from "../state";
import { type CallNode, type Nodes, nodeOfFunction, RootNote, useMissingStacks, useNodes } from "./nodes";

const resolution = 1000;
const openShare = 0.1;
const indent = 12;
const widestIndent = 192;

/** A node, or with `rest` the time of its children that were too small to send. */
interface Line {
  node: CallNode;
  depth: number;
  open: boolean;
  rest?: number;
}

function keysAbove(nodes: CallNode[]): Set<string> {
  const keys = new Set<string>();
  for (const node of nodes) for (let at = node.parent; at && !keys.has(at.key); at = at.parent) keys.add(at.key);
  return keys;
}

function unlistedTime(node: CallNode, inverted: boolean): number {
  return node.total - (inverted ? 0 : node.self) - node.children.reduce((sum, child) => sum + child.total, 0);
}

function listLines(root: CallNode, isOpen: (node: CallNode) => boolean, inverted: boolean): Line[] {
  const lines: Line[] = [];
  const pending: Line[] = [{ node: root, depth: root.depth ? 0 : -1, open: true }];
  for (let line = pending.pop(); line; line = pending.pop()) {
    if (line.depth >= 0) lines.push(line);
    if (!line.open) continue;
    const { node, depth } = line;
    const rest = unlistedTime(node, inverted);
    if (rest > 0 && (node.children.length || !inverted)) pending.push({ node, depth: depth + 1, open: false, rest });
    for (const child of node.children.toReversed())
      pending.push({ node: child, depth: depth + 1, open: isOpen(child) });
  }
  return lines;
}

function Tree({ nodes, inverted }: { nodes: Nodes; inverted: boolean }) {
  const { function: selected, search } = useViewState("function", "search");
  const [toggled, setToggled] = useStateFor(`${inverted} ${search}`, new Map<string, boolean>());
  const [cursor, setCursor] = useState("");
  const current = useMemo(
    () =>
      nodes.all.find((node) => node.key === cursor && String(node.function?.id) === selected) ??
      nodeOfFunction(nodes, selected),
    [nodes, cursor, selected],
  );

  const lines = useMemo(() => {
    const found = search ? nodes.all.filter((node) => matches(node.function, search)) : [];
    const revealed = keysAbove(current ? [...found, current] : found);
    const isHot = (node: CallNode) => !search && !inverted && node.total >= nodes.root.total * openShare;
    return listLines(nodes.root, (node) => toggled.get(node.key) ?? (revealed.has(node.key) || isHot(node)), inverted);
  }, [nodes, toggled, search, current]);

  const canOpen = (node: CallNode) => node.children.length > 0 || (!inverted && unlistedTime(node, inverted) > 0);
  const setOpen = (node: CallNode, open: boolean) => setToggled(new Map(toggled).set(node.key, open));
  const select = (node: CallNode | undefined, change = adjust) => {
    if (!node?.function) return;
    setCursor(node.key);
    change(selecting(node.function));
  };
  const listed = lines.filter((line) => !line.rest);
  const index = lines.findIndex((line) => line.node === current && !line.rest);
  const line = lines[index];
  const step = (by: number) => () => select(listed[listed.findIndex(({ node }) => node === current) + by]?.node);
  useKeys({
    ArrowDown: step(1),
    j: step(1),
    ArrowUp: step(-1),
    k: step(-1),
    ArrowLeft: () => line && (line.open && canOpen(line.node) ? setOpen(line.node, false) : select(line.node.parent)),
    ArrowRight: () => line && (line.open ? select(line.node.children[0]) : setOpen(line.node, true)),
    Enter: () => current?.function && go(showingSource(current.function)),
  });

  // Deep rows would be indented out of sight, so the indentation follows the rows in view.
  const label = ({ node, depth, open, rest }: Line, shown: Line[]) => {
    const depths = shown.map((other) => other.depth);
    const hidden = clamp(Math.max(...depths) - widestIndent / indent, 0, Math.min(...depths));
    const margin = Math.max(depth - hidden, 0) * Math.min(indent, widestIndent / (Math.max(...depths) - hidden));
    const toggle = (event: Event) => {
      event.stopPropagation();
      setOpen(node, !open);
    };
    return (
      <span class="tree-label" style={{ paddingLeft: pixels(margin) }}>
        {!rest && canOpen(node) ? (
          <button
            type="button"
            class="twisty"
            aria-label="Callees"
            aria-expanded={open}
            onClick={toggle}
            onDblClick={(event) => event.stopPropagation()}
          >
            <Icon name={open ? "down" : "right"} />
          </button>
        ) : (
          <span class="twisty" />
        )}
        {rest ? (
          <span class="rest" title="Click to zoom in on them">
            smaller ones
          </span>
        ) : (
          node.function && <Name of={node.function} inset={margin + 16} />
        )}
      </span>
    );
  };
  const total = ({ node, rest }: Line) => rest ?? node.total;
  const share = (line: Line) => total(line) / nodes.whole.total;
  const fullBar = lines[0] ? total(lines[0]) : 1;
  const columns: Column<Line>[] = [
    { title: inverted ? "Function, then its callers" : "Function", most: 760, render: label },
    { title: "Total", class: "number", width: 80, render: (line) => <Figure type="time" value={total(line)} /> },
    { title: "Share", class: "number muted", width: 64, render: (line) => percent(share(line)) },
    { title: "", width: 110, grows: true, render: (line) => <Bar parts={[["heat", total(line) / fullBar]]} /> },
    {
      title: "Self",
      class: "number",
      width: 80,
      render: ({ node, rest }) => !rest && <Figure type="time" value={node.self} />,
    },
    { title: "Module", class: "muted", width: 128, render: ({ node, rest }) => !rest && node.function?.module },
  ];
  const firstFound = search ? lines.findIndex(({ node }) => matches(node.function, search)) : -1;
  return (
    <Grid
      label="Call tree"
      columns={columns}
      items={lines}
      selected={index < 0 ? firstFound : index}
      passive
      onSelect={({ node, rest }) => (rest ? go({ root: node.key }) : select(node, go))}
      onOpen={({ node }) => node.function && go(showingSource(node.function))}
    />
  );
}

export function CallTree() {
  const answer = useNodes(resolution);
  return (
    useMissingStacks() ?? (
      <>
        <Toolbar>
          <WeightChoice />
          <InvertChoice />
          <RootNote nodes={answer.data} />
        </Toolbar>
        <Loaded answer={answer}>
          {(nodes) =>
            nodes.whole.total ? <Tree nodes={nodes} inverted={!!answer.asked?.inverted} /> : <NothingSelected />
          }
        </Loaded>
      </>
    )
  );
}
