// The frame: the header, the timeline, the tabs, and the open view with its side panel.
import type { FunctionComponent } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { useQuery } from "./api";
import { Empty, Icon, Link } from "./components/controls";
import { FunctionPanel } from "./components/FunctionPanel";
import { Header } from "./components/Header";
import { type Overview, OverviewContext, useOverview } from "./data";
import { sentence } from "./format";
import { useKeys } from "./hooks";
import { adjust, currentState, filters, go, opening, useViewState } from "./state";
import { MomentPanel, usePinnedMoment } from "./timeline/Moment";
import { Timeline, TimelineLegend } from "./timeline/Timeline";
import { CallTree } from "./views/CallTree";
import { Compare } from "./views/Compare";
import { FlameGraph } from "./views/FlameGraph";
import { Functions } from "./views/Functions";
import { Locks } from "./views/Locks";
import { Source } from "./views/Source";
import { Summary } from "./views/Summary";
import { Threads, Waits } from "./views/Threads";
import { TopDown } from "./views/TopDown";

interface View {
  name: string;
  title: string;
  key: string;
  Body: FunctionComponent;
  /** Whether the selected function's callers and callees are shown beside it. */
  panel?: boolean;
}

const views: View[] = [
  { name: "compare", title: "Compare", key: "0", Body: Compare },
  { name: "summary", title: "Summary", key: "1", Body: Summary },
  { name: "functions", title: "Functions", key: "2", Body: Functions, panel: true },
  { name: "tree", title: "Call tree", key: "3", Body: CallTree, panel: true },
  { name: "flame", title: "Flame graph", key: "4", Body: FlameGraph, panel: true },
  { name: "source", title: "Source", key: "5", Body: Source },
  { name: "threads", title: "Threads", key: "6", Body: Threads },
  { name: "waits", title: "Waits", key: "7", Body: Waits },
  { name: "locks", title: "Locks", key: "8", Body: Locks },
  { name: "topdown", title: "Top-down", key: "9", Body: TopDown },
];

function Search({ view }: { view: string }) {
  const { search } = useViewState("search");
  const input = useRef<HTMLInputElement>(null);
  useKeys({ "/": () => input.current?.select() });
  const type = (text: string) => {
    // These views have nothing to search, so what is typed goes to the list of functions.
    if (text && (view === "summary" || view === "source")) go(opening("functions", { search: text }));
    else adjust({ search: text });
  };
  const leave = (event: KeyboardEvent) => {
    if (event.key === "Escape") adjust({ search: "" });
    if (["Escape", "Enter", "ArrowDown"].includes(event.key)) input.current?.blur();
  };
  return (
    <label class="search">
      <Icon name="search" />
      <input
        ref={input}
        type="search"
        placeholder="Search"
        aria-label="Search"
        spellcheck={false}
        value={search}
        onInput={(event) => type(event.currentTarget.value)}
        onKeyDown={leave}
      />
      {!search && <kbd>/</kbd>}
    </label>
  );
}

/** Escape undoes one thing at a time, from the most local. */
function clearOne() {
  const state = currentState();
  const setting = (["moment", "search", "root", ...filters] as const).find((key) => state[key]);
  if (setting) go({ [setting]: "" });
}

function Workspace() {
  const overview = useOverview();
  const { view: name, lock } = useViewState("view", "lock");
  const offered = views.filter((view) => view.name !== "compare" || overview.before);
  const view = offered.find((candidate) => candidate.name === name) ?? (offered[0] as View);
  const moment = usePinnedMoment().data ?? null;
  useKeys({ Escape: clearOne, ...Object.fromEntries(offered.map(({ key, name }) => [key, () => go(opening(name))])) });
  useEffect(() => {
    document.title = `${view.title} · ${overview.program || overview.file} · spent`;
  }, [view, overview]);

  return (
    <>
      <Header>
        <TimelineLegend locking={!!lock} />
      </Header>
      <Timeline moment={moment} />
      <nav class="tabs" aria-label="Views">
        {offered.map((tab) => (
          <Link
            key={tab.name}
            to={opening(tab.name)}
            class={tab === view ? "current" : undefined}
            title={`Press ${tab.key}`}
          >
            {tab.title}
          </Link>
        ))}
        <Search view={view.name} />
      </nav>
      <div class="workspace">
        <main aria-label={view.title}>
          <view.Body />
        </main>
        {moment ? <MomentPanel moment={moment} /> : view.panel && <FunctionPanel />}
      </div>
    </>
  );
}

export function App() {
  const { side } = useViewState("side");
  const { data, error, loading } = useQuery<Overview>("overview", { side });
  if (error) return <Empty title="The recording cannot be shown">{sentence(error)}</Empty>;
  // The two sides of a comparison number their threads and functions differently, so nothing outlives a switch.
  return data && !loading ? (
    <OverviewContext.Provider value={data}>
      <Workspace />
    </OverviewContext.Provider>
  ) : null;
}
