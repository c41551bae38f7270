// The small parts that every view is made of.
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Answer } from "../api";
import { clamp, pixels, portion, sentence } from "../format";
import { useKeys } from "../hooks";
import { go, linkTo, type State, useViewState } from "../state";

interface Children {
  children?: ComponentChildren;
}

/** A real link, so that it can be copied or opened in another tab. */
export function Link({ to, children, ...rest }: Children & { to: Partial<State>; class?: string; title?: string }) {
  const refresh = (event: Event) => (event.currentTarget as Element).setAttribute("href", linkTo(to));
  const follow = (event: MouseEvent) => {
    event.stopPropagation();
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (event.detail) (event.currentTarget as HTMLElement).blur();
    go(to);
  };
  return (
    <a href={linkTo(to)} onPointerDown={refresh} onClick={follow} {...rest}>
      {children}
    </a>
  );
}

/** The first choice is the default, and is "" in the URL. */
export function Choice(props: {
  label: string;
  setting: keyof State;
  choices: [string, string][];
  resets?: Partial<State>;
}) {
  const current = useViewState(props.setting)[props.setting];
  return (
    <fieldset class="choice" aria-label={props.label}>
      {props.choices.map(([value, title]) => (
        <button
          key={value}
          type="button"
          aria-pressed={value === current}
          onClick={() => go({ ...props.resets, [props.setting]: value })}
        >
          {title}
        </button>
      ))}
    </fieldset>
  );
}

const weights: [string, string][] = [
  ["", "CPU time"],
  ["blocked", "Blocked"],
  ["wall", "Wall"],
];

export function WeightChoice() {
  const { weight } = useViewState("weight");
  const next = weights[(weights.findIndex(([value]) => value === weight) + 1) % weights.length];
  useKeys({ b: () => go({ weight: next?.[0] }) });
  return <Choice label="Time to add up" setting="weight" choices={weights} />;
}

export function InvertChoice() {
  const { inverted } = useViewState("inverted");
  useKeys({ i: () => go({ inverted: inverted ? "" : "1", root: "" }) });
  const choices: [string, string][] = [
    ["", "From the root"],
    ["1", "Inverted"],
  ];
  return <Choice label="Direction" setting="inverted" choices={choices} resets={{ root: "" }} />;
}

const icons = {
  close: "M4 4l8 8M12 4l-8 8",
  plus: "M8 3.5v9M3.5 8h9",
  minus: "M3.5 8h9",
  fit: "M2 3.5v9M14 3.5v9M4.5 8h7M6.5 6l-2 2 2 2M9.5 6l2 2-2 2",
  search: "M7 2.5a4.5 4.5 0 100 9 4.5 4.5 0 000-9zM10.5 10.5l3 3",
  theme: "M13.5 9.5A5.75 5.75 0 016.5 2.5a5.75 5.75 0 107 7z",
  help: "M5.75 6a2.25 2.25 0 113.4 1.9C8.4 8.4 8 8.8 8 9.75M8 12.4v.1",
  right: "M6 4l4 4-4 4",
  down: "M4 6l4 4 4-4",
  sort: "M3 4h10M3 8h6.5M3 12h3",
};

export function Icon({ name }: { name: keyof typeof icons }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={icons[name]} />
    </svg>
  );
}

export function IconButton(props: { icon: keyof typeof icons; label: string; pressed?: boolean; onClick: () => void }) {
  return (
    <button
      type="button"
      class="icon-button"
      title={props.label}
      aria-label={props.label}
      aria-pressed={props.pressed}
      onClick={props.onClick}
    >
      <Icon name={props.icon} />
    </button>
  );
}

export function Toolbar({ children }: Children) {
  return <div class="toolbar">{children}</div>;
}

/** Each entry is the name of a colour in the style sheet, and what it means. */
export function Legend({ entries }: { entries: readonly (readonly [string, string])[] }) {
  return (
    <ul class="legend">
      {entries.map(([colour, meaning]) => (
        <li key={meaning}>
          <Swatch colour={colour} />
          {meaning}
        </li>
      ))}
    </ul>
  );
}

export function Swatch({ colour }: { colour: string }) {
  return <span class="swatch" style={{ background: colour.includes("(") ? colour : `var(--${colour})` }} />;
}

/** Parts side by side, each a colour's name and a share of the full width. */
export function Bar({ parts, title }: { parts: (readonly [string, number])[]; title?: string }) {
  return (
    <span class="bar" title={title}>
      {parts.map(
        ([colour, share]) =>
          share > 0 && <span key={colour} style={{ width: portion(share), background: `var(--${colour})` }} />,
      )}
    </span>
  );
}

/** Sets options, and commands between backticks, as code. */
export function Sentence({ text }: { text: string }) {
  const parts = text.split(/(`[^`]*`|(?<=^| )--[a-z-]+)/);
  return <span>{parts.map((part, at) => (at % 2 ? <code key={at}>{part.replaceAll("`", "")}</code> : part))}</span>;
}

/** Why there is nothing to show, and the command that would record it. */
export function Empty({ title, command, children }: { title: string; command?: string; children?: string }) {
  return (
    <div class="empty">
      <h2>{title}</h2>
      {children && <Sentence text={children} />}
      {command && <code>{command}</code>}
    </div>
  );
}

/** Shows the latest answer, a little faded if the next is slow to come. */
export function Loaded<Data>({
  answer,
  children,
}: {
  answer: Answer<Data>;
  children: (data: Data) => ComponentChildren;
}) {
  return (
    <div class="loaded" aria-busy={answer.loading}>
      {answer.error && <Empty title="This cannot be shown">{sentence(answer.error)}</Empty>}
      {answer.data !== undefined && children(answer.data)}
    </div>
  );
}

/** Beside the pointer, and always within the window. */
export function Tooltip({ x, y, children }: Children & { x: number; y: number }) {
  const ref = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!ref.current) return;
    const { offsetWidth: width, offsetHeight: height, style } = ref.current;
    style.left = pixels(clamp(x + 14 + width > innerWidth ? x - 14 - width : x + 14, 4, innerWidth));
    style.top = pixels(clamp(y + 16, 4, innerHeight - height - 4));
  });
  return (
    <div ref={ref} class="tooltip" role="tooltip">
      {children}
    </div>
  );
}

export function Notes({ notes }: { notes: string[] }) {
  return notes.length ? (
    <footer class="notes">
      {notes.map((note) => (
        <p key={note}>
          <Sentence text={note} />
        </p>
      ))}
    </footer>
  ) : null;
}

/** Labelled values, of which those that are missing are left out. */
export function Facts({ facts }: { facts: [string, ComponentChildren][] }) {
  return (
    <dl class="facts">
      {facts.map(
        ([label, value]) =>
          !!value && (
            <div key={label}>
              <dt>{label}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
