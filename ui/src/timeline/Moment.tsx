// One stretch of one thread: in a tooltip under the pointer, and in the side panel once it is clicked.
import { type Answer, useQuery } from "../api";
import { Facts, IconButton, Link, Swatch } from "../components/controls";
import { StackList } from "../components/names";
import { type FunctionName, type Stack, threadName, useOverview } from "../data";
import { duration, instant, sentence } from "../format";
import { formatRange, go, opening, type Range, type State, useViewState } from "../state";
import { zoomShowing } from "./scale";

export interface Moment extends Range {
  thread: number;
  state: "running" | "spinning" | "runnable" | "blocked" | "unknown" | "paused";
  cpu: number | null;
  stack: Stack;
  /** The stack was seen at another time, or on a thread like this one. */
  estimated: boolean;
  wait: { reason: string; syscall: string; object: string; waker: number; wakerStack: Stack } | null;
  /** The lock that it held, or that it waited for while `holder` held it `at` some time. `site` took it. */
  lock: { name: string; held: boolean; holder: number; site: FunctionName | null; at: number } | null;
}

export function pinning(thread: number, time: number): Partial<State> {
  return { moment: `${thread}@${Math.max(Math.round(time), 0)}` };
}

export function usePinnedMoment(): Answer<Moment | null> {
  const { moment, side } = useViewState("moment", "side");
  const [thread = 0, from = 0] = moment.split("@").map(Number);
  return useQuery("moment", thread ? { side, thread, from, to: from + 1 } : null);
}

const stateTitles = {
  running: "Running",
  spinning: "Spinning",
  runnable: "Waiting for a CPU",
  blocked: "Blocked",
  unknown: "Switches were not recorded",
  paused: "Recording paused",
};

function Heading({ moment }: { moment: Moment }) {
  const onCpu = moment.cpu !== null && ["running", "spinning"].includes(moment.state);
  return (
    <h2 class="moment-title">
      <Swatch colour={moment.state === "paused" ? "unknown" : moment.state} />
      {stateTitles[moment.state]}
      {onCpu && ` on CPU ${moment.cpu}`}
      <span class="muted">{duration(moment.to - moment.from)}</span>
    </h2>
  );
}

function waitFacts({ wait }: Moment): [string, string | undefined][] {
  return [
    ["Reason", wait ? sentence(wait.reason) : ""],
    ["System call", wait?.syscall],
    ["Object", wait?.object],
  ];
}

function lockTitle({ lock }: Moment): string {
  return lock?.held ? "Holding" : "Waiting for";
}

function stackTitle(moment: Moment): string {
  if (moment.state === "blocked") return moment.estimated ? "Stack of a similar wait" : "Blocked in";
  return moment.estimated ? "Nearest sample, from another stretch" : "Sampled in";
}

export function MomentTip({ moment }: { moment: Moment }) {
  const overview = useOverview();
  return (
    <>
      <Heading moment={moment} />
      <Facts
        facts={[
          ["Thread", threadName(overview, moment.thread)],
          ...waitFacts(moment),
          [lockTitle(moment), moment.lock?.name],
          ["Held by", !!moment.lock?.holder && threadName(overview, moment.lock.holder)],
          ["Woken by", !!moment.wait?.waker && threadName(overview, moment.wait.waker)],
        ]}
      />
      {moment.stack.frames.length > 0 && (
        <>
          <h3>{stackTitle(moment)}</h3>
          <StackList stack={moment.stack} limit={9} />
        </>
      )}
    </>
  );
}

export function MomentPanel({ moment }: { moment: Moment }) {
  const overview = useOverview();
  const { wait, lock } = moment;
  const thread = (id: number, time: number) => <Link to={pinning(id, time)}>{threadName(overview, id)}</Link>;
  return (
    <aside class="panel" aria-label="Moment">
      <header>
        <Heading moment={moment} />
        <IconButton icon="close" label="Close" onClick={() => go({ moment: "" })} />
      </header>
      <Facts
        facts={[
          ["Thread", threadName(overview, moment.thread)],
          ["From", instant(moment.from, (moment.to - moment.from) / 100)],
          ...waitFacts(moment),
          [lockTitle(moment), lock && <Link to={opening("locks", { lock: lock.name })}>{lock.name}</Link>],
          ["Held by", !!lock?.holder && thread(lock.holder, lock.at)],
          ["Taken in", lock?.site?.brief],
          ["Woken by", !!wait?.waker && thread(wait.waker, moment.to - 1)],
        ]}
      />
      <div class="actions">
        <Link class="button" to={{ zoom: zoomShowing(moment, overview.duration, 1) }}>
          Zoom to it
        </Link>
        <Link class="button" to={{ time: formatRange(moment) }}>
          Select its range
        </Link>
      </div>
      {moment.stack.frames.length > 0 && (
        <section>
          <h3>{stackTitle(moment)}</h3>
          <StackList stack={moment.stack} weight={moment.state === "blocked" ? "blocked" : ""} />
        </section>
      )}
      {wait && wait.wakerStack.frames.length > 0 && (
        <section>
          <h3>{wait.waker ? "Woken from" : "Woken by an interrupt or another program, from"}</h3>
          <StackList stack={wait.wakerStack} />
        </section>
      )}
      {moment.state === "blocked" && !overview.has.waits && (
        <p class="muted">
          Record with <code>--waits</code> for the object and the waker of every wait.
        </p>
      )}
    </aside>
  );
}
