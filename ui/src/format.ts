// Figures and names, as people read them.

const units = [
  { size: 1e9, name: "s" },
  { size: 1e6, name: "ms" },
  { size: 1e3, name: "µs" },
];

/** Three significant figures, such as "1.25 s" or "340 µs". */
export function duration(nanoseconds: number): string {
  const size = Math.abs(nanoseconds);
  const sign = nanoseconds < 0 ? "−" : "";
  const unit = units.find((candidate) => size >= candidate.size * 0.9995);
  if (!unit) return size ? `${sign}${Math.round(size)} ns` : "0";
  const value = size / unit.size;
  return `${sign}${value >= 99.95 ? count(value) : value.toPrecision(3)} ${unit.name}`;
}

export function change(nanoseconds: number): string {
  return `${nanoseconds > 0 ? "+" : ""}${duration(nanoseconds)}`;
}

/** A time since the start, with enough decimals to tell apart two that are `step` apart. */
export function instant(nanoseconds: number, step: number): string {
  const decimals = Math.min(9, Math.max(0, Math.ceil(9 - Math.log10(step) - 1e-9)));
  return `${(nanoseconds / 1e9).toFixed(decimals)} s`;
}

export function percent(share: number): string {
  if (!Number.isFinite(share)) return "";
  return share > 0 && share < 0.0005 ? "<0.1%" : `${(share * 100).toFixed(1)}%`;
}

const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

export function count(value: number): string {
  return grouped.format(value);
}

export function plural(value: number, noun: string, nouns = `${noun}s`): string {
  return `${count(value)} ${value === 1 ? noun : nouns}`;
}

export function baseName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

export function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function clamp(value: number, low: number, high: number): number {
  return Math.max(low, Math.min(high, value));
}

/** Preact takes lengths as text. */
export function pixels(value: number): string {
  return `${value}px`;
}

/** A share as a CSS length. */
export function portion(share: number): string {
  return `${clamp(share || 0, 0, 1) * 100}%`;
}
