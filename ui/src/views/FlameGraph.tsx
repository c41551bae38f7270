// The flame graph, hanging from its root. Only the rows in view are drawn.
import type { ComponentChildren } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Parameters } from "../api";
import { type Context, fitText, usePainting } from "../canvas";
import { Facts, InvertChoice, Legend, Loaded, Toolbar, Tooltip, WeightChoice } from "../components/controls";
import { matches, selecting } from "../components/names";
import { NothingSelected } from "../components/tables";
import { type FunctionName, useOverview } from "../data";
import { duration, percent, pixels } from "../format";
import { reveal, useKeys, useViewport } from "../hooks";
import { adjust, go, useViewState } from "../state";
import { type Theme, useTheme } from "../theme";
import { type CallNode, type Nodes, nodeOfFunction, RootNote, useMissingStacks, useNodes } from "./nodes";

const boxHeight = 20;
const margin = 12;
/** The thinnest box that is asked for, in pixels. */
const thinnest = 2;

/** How a flame graph is coloured and explained. */
export interface Colouring {
  parameters: Parameters;
  colour: (node: CallNode, theme: Theme) => string;
  legend: (theme: Theme) => [string, string][];
  facts: (node: CallNode, nodes: Nodes) => [string, string][];
}

/** Boxes are light in both themes, so their text is always dark. */
const labelColour = "#14171c";

interface Tone {
  hue: number;
  chroma: number;
  lift: number;
}

/** The program's modules are warm, and differ in lightness as well as in hue. The last is for all the others. */
const moduleTones: Tone[] = [
  { hue: 62, chroma: 0.115, lift: -0.01 },
  { hue: 88, chroma: 0.105, lift: 0.075 },
  { hue: 28, chroma: 0.105, lift: -0.055 },
  { hue: 75, chroma: 0.05, lift: 0.03 },
];

const originTones = {
  system: { hue: 240, chroma: 0.07, lift: 0 },
  kernel: { hue: 305, chroma: 0.09, lift: -0.06 },
  bracketed: { hue: 260, chroma: 0.008, lift: 0.02 },
};

/** `shade` is from -1 to 1, and tells neighbours apart. */
function colourOf({ hue, chroma, lift }: Tone, shade: number, { dark }: Theme): string {
  return `oklch(${(dark ? 0.75 : 0.85) + lift + shade * 0.018} ${chroma} ${hue + shade * 4})`;
}

function byModule(modules: string[]): Colouring {
  const toneOf = (name: FunctionName | null) =>
    name?.origin === "program"
      ? (moduleTones.at(modules.indexOf(name.module)) as Tone)
      : originTones[name?.origin ?? "bracketed"];
  return {
    parameters: {},
    colour: ({ function: name }, theme) => colourOf(toneOf(name), (((name?.id ?? 0) * 0.618) % 1) * 2 - 1, theme),
    legend: (theme) => [
      ...modules.map((module, at): [string, string] => [
        colourOf(moduleTones[at] as Tone, 0, theme),
        module.replace(/\.so[.\d]*$/, ""),
      ]),
      [colourOf(originTones.system, 0, theme), "System"],
      [colourOf(originTones.kernel, 0, theme), "Kernel"],
    ],
    facts: (node, { whole }) => [
      ["Total", `${duration(node.total)} · ${percent(node.total / whole.total)}`],
      ["Self", `${duration(node.self)} · ${percent(node.self / whole.total)}`],
    ],
  };
}

/** The fullest form of the name that fits. Failing that, as much of its last part as does. */
function labelOf(context: Context, name: FunctionName, width: number): string {
  const bare = name.brief.replace(/\(.*|<\.\.\.>|^\.\.\./g, "");
  const fitting = [name.label, name.brief, bare].find((form) => form && context.measureText(form).width <= width);
  return fitting ?? fitText(context, bare.split(/::|(?=\+0x)/).at(-1) || name.brief, width);
}

/** The left edge and width of a box, as shares of the graph's width. The root's ancestors span all of it. */
function placeOf(node: CallNode, { root }: Nodes): [number, number] {
  return node.depth <= root.depth ? [0, 1] : [node.offset / root.total, node.total / root.total];
}

interface Picture {
  nodes: Nodes;
  levels: CallNode[][];
  colouring: Colouring;
  theme: Theme;
  width: number;
  top: number;
  height: number;
  search: string;
  selected: string;
  current?: CallNode;
}

function paintBox(context: Context, picture: Picture, node: CallNode) {
  const { theme, nodes, search } = picture;
  const [start, share] = placeOf(node, nodes);
  const x = Math.round(start * picture.width);
  const width = Math.max(Math.round((start + share) * picture.width) - x - 1, 1);
  const y = node.depth * boxHeight - picture.top;
  const faded = search ? !matches(node.function, search) : node.depth < nodes.root.depth;

  context.globalAlpha = faded ? 0.3 : 1;
  context.fillStyle = picture.colouring.colour(node, theme);
  context.fillRect(x, y, width, boxHeight - 1);
  context.globalAlpha = faded ? 0.65 : 1;
  context.fillStyle = faded ? theme.text : labelColour;
  if (width > 30) {
    const label = node.function ? labelOf(context, node.function, width - 9) : `All · ${duration(node.total)}`;
    context.fillText(label, x + 5, y + boxHeight / 2);
  }
  context.globalAlpha = 1;
  if (String(node.function?.id) === picture.selected) {
    const line = node === picture.current ? 2 : 1;
    context.lineWidth = line;
    context.strokeStyle = theme.text;
    context.strokeRect(x + line / 2, y + line / 2, Math.max(width - line, 0), boxHeight - 1 - line);
  }
}

function paint(context: Context, picture: Picture) {
  context.font = `12px ${picture.theme.font}`;
  const [first, end] = [Math.floor(picture.top / boxHeight), Math.ceil((picture.top + picture.height) / boxHeight)];
  for (const level of picture.levels.slice(first, end)) for (const node of level) paintBox(context, picture, node);
}

function byDepth({ all }: Nodes): CallNode[][] {
  const levels: CallNode[][] = [];
  for (const node of all) {
    levels[node.depth] ??= [];
    levels[node.depth]?.push(node);
  }
  return levels;
}

function Boxes({ nodes, colouring }: { nodes: Nodes; colouring: Colouring }) {
  const { function: selected, search } = useViewState("function", "search");
  const theme = useTheme();
  const scroller = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const viewport = useViewport(scroller);
  const [hover, setHover] = useState<{ node: CallNode; x: number; y: number } | null>(null);
  const [cursor, setCursor] = useState("");
  const levels = useMemo(() => byDepth(nodes), [nodes]);
  const current = useMemo(
    () =>
      nodes.all.find((node) => node.key === cursor && String(node.function?.id) === selected) ??
      nodeOfFunction(nodes, selected),
    [nodes, cursor, selected],
  );
  const width = viewport.width - 2 * margin;

  const picture = { ...viewport, width, nodes, levels, colouring, theme, search, selected, current };
  usePainting(canvas, width, viewport.height, (context) => paint(context, picture), [
    viewport,
    nodes,
    theme,
    search,
    selected,
    current,
  ]);
  useEffect(() => {
    if (current) reveal(scroller.current, current.depth * boxHeight, (current.depth + 1) * boxHeight);
  }, [current?.key]);

  const nodeAt = (event: MouseEvent) =>
    levels[Math.floor((event.offsetY + viewport.top) / boxHeight)]?.find((node) => {
      const [start, share] = placeOf(node, nodes);
      return event.offsetX >= start * width && event.offsetX < (start + share) * width;
    });
  const select = (node: CallNode | undefined, change = adjust) => {
    if (!node?.function) return;
    setCursor(node.key);
    change(selecting(node.function));
  };
  const zoom = (node?: CallNode) => node && go({ root: node.key });
  const beside = (by: number) => () => {
    const level = levels[current?.depth ?? -1];
    select(current && level?.[level.indexOf(current) + by]);
  };
  useKeys({
    ArrowUp: () => select(current?.parent),
    ArrowDown: () => select((current ?? nodes.whole).children[0]),
    ArrowLeft: beside(-1),
    ArrowRight: beside(1),
    Enter: () => zoom(current),
  });

  const point = (event: MouseEvent) => {
    const node = nodeAt(event);
    setHover(node ? { node, x: event.clientX, y: event.clientY } : null);
  };
  return (
    <div ref={scroller} class="flame">
      <div style={{ height: pixels(levels.length * boxHeight + margin) }}>
        <canvas
          ref={canvas}
          aria-label="Flame graph"
          style={{ marginLeft: pixels(margin), cursor: hover ? "pointer" : "" }}
          onPointerMove={point}
          onPointerLeave={() => setHover(null)}
          onClick={(event) => select(nodeAt(event), go)}
          onDblClick={(event) => zoom(nodeAt(event))}
        />
      </div>
      {hover && (
        <Tooltip x={hover.x} y={hover.y}>
          <h2 class="code full-name">{hover.node.function?.name ?? "All"}</h2>
          <Facts facts={[...colouring.facts(hover.node, nodes), ["Module", hover.node.function?.module]]} />
          <p class="faint">Double-click to zoom</p>
        </Tooltip>
      )}
    </div>
  );
}

export function Flame({ colouring, children }: { colouring: Colouring; children?: ComponentChildren }) {
  const answer = useNodes(Math.ceil(innerWidth / thinnest), colouring.parameters);
  const legend = colouring.legend(useTheme());
  return (
    useMissingStacks() ?? (
      <>
        <Toolbar>
          {children}
          <WeightChoice />
          <InvertChoice />
          <RootNote nodes={answer.data} />
          <Legend entries={legend} />
        </Toolbar>
        <Loaded answer={answer}>
          {(nodes) => (nodes.whole.total ? <Boxes nodes={nodes} colouring={colouring} /> : <NothingSelected />)}
        </Loaded>
      </>
    )
  );
}

export function FlameGraph() {
  return <Flame colouring={byModule(useOverview().modules)} />;
}
