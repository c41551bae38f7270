// What was recorded, the filters in force, and the sheet of keys.
import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import { threadName, useOverview } from "../data";
import { instant, plural } from "../format";
import { useKeys } from "../hooks";
import { filters, go, parseIds, parseRange, type State, useViewState } from "../state";
import { toggleTheme } from "../theme";
import { Choice, IconButton } from "./controls";

function Chip({ setting, title, children }: { setting: keyof State; title: string; children: ComponentChildren }) {
  return (
    <span class="chip" title={title}>
      <span>{children}</span>
      <IconButton icon="close" label={`Clear the ${setting} filter`} onClick={() => go({ [setting]: "" })} />
    </span>
  );
}

const namedFilters = [
  ["process", "Program"],
  ["module", "In"],
  ["focus", "Through"],
  ["holding", "While holding"],
] as const;

function Filters() {
  const overview = useOverview();
  const state = useViewState(...filters);
  const { time, threads } = state;
  const range = parseRange(time);
  const picked = [...parseIds(threads, overview.threads.length)];
  const step = range ? (range.to - range.from) / 100 : 1;
  return (
    <div class="filters">
      {range && (
        <Chip setting="time" title={`In the terminal: --time ${time}`}>
          {instant(range.from, step)} – {instant(range.to, step)}
        </Chip>
      )}
      {picked.length > 0 && (
        <Chip setting="threads" title="Only these threads are counted">
          {picked.length === 1 ? threadName(overview, picked[0] ?? 0) : plural(picked.length, "thread")}
        </Chip>
      )}
      {namedFilters.map(
        ([setting, words]) =>
          state[setting] && (
            <Chip key={setting} setting={setting} title={state[setting]}>
              {words} {state[setting]}
            </Chip>
          ),
      )}
      {filters.every((setting) => !state[setting]) && (
        <span class="faint">Drag on the timeline, or pick threads, to filter</span>
      )}
    </div>
  );
}

const shortcuts: [string, [string, string][]][] = [
  [
    "Everywhere",
    [
      ["1 … 9", "Open a view"],
      ["/", "Search"],
      ["Esc", "Close the panel, or clear a filter"],
      ["B", "CPU, blocked or wall time"],
      ["T", "Light or dark"],
      ["?", "This sheet"],
    ],
  ],
  [
    "Timeline",
    [
      ["Drag", "Select a range"],
      ["Click", "Inspect a wait or a sample"],
      ["W S", "Zoom in and out; also Ctrl and the wheel"],
      ["A D", "Pan; also Shift and a drag"],
      ["Z", "Zoom to the range, or back out"],
      ["Ctrl Shift", "Pick several threads by their names"],
    ],
  ],
  [
    "Tables and the call tree",
    [
      ["↑ ↓", "Select a row; also J and K"],
      ["← →", "Close or open a node"],
      ["Enter", "Show the source"],
      ["I", "Invert the tree"],
    ],
  ],
  [
    "Flame graph and source",
    [
      ["↑ ↓ ← →", "Move between boxes"],
      ["Enter", "Zoom to the box; also a double click"],
      ["N", "Go to the next hottest line"],
    ],
  ],
];

function Help() {
  const dialog = useRef<HTMLDialogElement>(null);
  const open = () => dialog.current?.showModal();
  const close = () => dialog.current?.close();
  useKeys({ "?": open });
  return (
    <>
      <IconButton icon="help" label="Keys (?)" onClick={open} />
      <dialog
        ref={dialog}
        class="help"
        aria-label="Keys"
        onClick={close}
        onKeyDown={(event) => event.key === "?" && close()}
      >
        {shortcuts.map(([title, entries]) => (
          <section key={title}>
            <h3>{title}</h3>
            {entries.map(([keys, meaning]) => (
              <p key={meaning}>
                <span>{keys.split(" ").map((key) => (key === "…" ? key : <kbd key={key}>{key}</kbd>))}</span>
                {meaning}
              </p>
            ))}
          </section>
        ))}
      </dialog>
    </>
  );
}

export function Header({ children }: { children: ComponentChildren }) {
  const overview = useOverview();
  useKeys({ t: toggleTheme });
  const sides: [string, string][] = [
    ["before", `Before: ${overview.before}`],
    ["", `After: ${overview.file}`],
  ];
  const perSide = {
    threads: "",
    function: "",
    line: "",
    holder: "",
    moment: "",
    repeat: "",
    lock: "",
    holding: "",
    zoom: "",
  };
  return (
    <header class="masthead">
      <img src="/icon.svg" alt="" width={18} height={18} />
      <strong>spent</strong>
      {overview.before ? (
        <Choice label="Recording" setting="side" choices={sides} resets={perSide} />
      ) : (
        <h1 title={`${overview.command}\n${overview.file}`}>{overview.command || overview.program || overview.file}</h1>
      )}
      <Filters />
      {children}
      <IconButton icon="theme" label="Light or dark (T)" onClick={toggleTheme} />
      <Help />
    </header>
  );
}
