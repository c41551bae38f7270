// Just enough colour to read C, C++, Rust and Go by. It looks at one line at a time.
import type { ComponentChildren } from "preact";

const keywords =
  "as auto bool break case catch char class const constexpr continue default defer delete do double else enum extern " +
  "false float fn for func go goto if impl in inline int let long loop match mut namespace new nullptr operator " +
  "private protected pub public range return self short signed sizeof static struct switch template this throw true " +
  "try type typedef typename union unsafe unsigned use using var virtual void volatile while";

const tokens = new RegExp(
  [
    String.raw`(?<comment>//.*|/\*.*?(?:\*/|$)|^\s*\*(?: .*|/|$))`,
    String.raw`(?<literal>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|\b\d[\w.]*)`,
    String.raw`(?<keyword>^\s*#\s*\w+|\b(?:${keywords.replaceAll(" ", "|")})\b)`,
  ].join("|"),
  "g",
);

/** Generated code can have lines of megabytes. */
export const longestLine = 500;

export function highlight(whole: string): ComponentChildren[] {
  const line = whole.slice(0, longestLine);
  const parts: ComponentChildren[] = [];
  let done = 0;
  for (const { 0: token, index, groups = {} } of line.matchAll(tokens)) {
    const kind = Object.keys(groups).find((name) => groups[name]);
    parts.push(line.slice(done, index), <span class={kind}>{token}</span>);
    done = index + token.length;
  }
  return [...parts, line.slice(done)];
}
