// Light or dark, and the colours and fonts that canvases take from the style sheet.
import { useEffect, useState } from "preact/hooks";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const changes = new EventTarget();

const colourNames = [
  "surface",

  "line",
  "text",
  "muted",
  "idle",
  "running",
  "spinning",
  "runnable",
  "blocked",
  "unknown",
  "holding",
  "waiting",
] as const;

export type Theme = Record<(typeof colourNames)[number], string> & { dark: boolean; font: string };

let theme: Theme;

function apply() {
  const dark = (localStorage.getItem("theme") ?? (prefersDark.matches ? "dark" : "light")) === "dark";
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  const style = getComputedStyle(document.documentElement);
  const colours = Object.fromEntries(colourNames.map((name) => [name, style.getPropertyValue(`--${name}`).trim()]));
  theme = { ...colours, dark, font: style.fontFamily } as Theme;
  changes.dispatchEvent(new Event("change"));
}

apply();
prefersDark.addEventListener("change", apply);
document.fonts.addEventListener("loadingdone", apply);

export function toggleTheme() {
  localStorage.setItem("theme", theme.dark ? "light" : "dark");
  apply();
}

export function useTheme(): Theme {
  const [, setTheme] = useState(theme);
  useEffect(() => {
    const listener = () => setTheme(theme);
    listener();
    changes.addEventListener("change", listener);
    return () => changes.removeEventListener("change", listener);
  }, []);
  return theme;
}
