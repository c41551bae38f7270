// The call tree as the flame graph and the tree view both get it.
import { useMemo } from "preact/hooks";
import { type Answer, type Parameters, useFilter, useQuery } from "../api";
import { Empty, Link } from "../components/controls";
import { type FunctionName, useOverview } from "../data";
import { useViewState } from "../state";

export interface CallNode {
  /** Stands for its path. The whole has "". */
  key: string;
  depth: number;
  function: FunctionName | null;
  self: number;
  total: number;
  /** The same path in the other recording of a comparison. */
  otherTotal: number;
  /** Where it starts, in time from the root's left edge. */
  offset: number;
  parent?: CallNode;
  children: CallNode[];
}

export interface Nodes {
  /** Depth first. The first is the whole, and those before `root` are its ancestors. */
  all: CallNode[];
  whole: CallNode;
  root: CallNode;
}

interface Packed {
  nodes: [string, number, number, number, number, number][];
  functions: (FunctionName | null)[];
  root: number;
}

function unpack(packed: Packed): Nodes {
  const path: CallNode[] = [];
  const all = packed.nodes.map(([key, depth, name, self, total, otherTotal]) => {
    const parent = path[depth - 1];
    const elder = parent?.children.at(-1);
    const offset = elder ? elder.offset + elder.total : (parent?.offset ?? 0);
    const figures = { depth, self, total, otherTotal, offset };
    const node: CallNode = {
      ...figures,
      key: depth ? key : "",
      function: packed.functions[name] ?? null,
      parent,
      children: [],
    };
    parent?.children.push(node);
    path[depth] = node;
    return node;
  });
  return { all, whole: all[0] as CallNode, root: all[packed.root] as CallNode };
}

/** Nodes with less than 1/resolution of the root's time are left out. */
export function useNodes(resolution: number, extra: Parameters = {}): Answer<Nodes> {
  const { inverted, root } = useViewState("inverted", "root");
  const filter = useFilter();
  const answer = useQuery<Packed>("flame", resolution ? { ...filter, inverted, root, resolution, ...extra } : null);
  return { ...answer, data: useMemo(() => answer.data && unpack(answer.data), [answer.data]) };
}

/** The function's heaviest node. */
export function nodeOfFunction({ all }: Nodes, id: string): CallNode | undefined {
  let best: CallNode | undefined;
  for (const node of all) if (String(node.function?.id) === id && node.total > (best?.total ?? 0)) best = node;
  return best;
}

export function RootNote({ nodes }: { nodes?: Nodes }) {
  return nodes?.root.function ? (
    <span class="toolbar-note">
      <span>
        Zoomed to <span class="code">{nodes.root.function.brief}</span>
      </span>
      <Link to={{ root: "" }}>Show all</Link>
    </span>
  ) : null;
}

export function useMissingStacks() {
  return useOverview().has.stacks ? null : (
    <Empty title="This recording has no stacks" command="spent ./program">
      It was made with --no-stacks, which keeps only the sampled address. Record without that option.
    </Empty>
  );
}
