// Requests to the server. The page computes no figure of its own: it draws what these return.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { filters, useViewState } from "./state";

export type Parameters = Record<string, string | number>;

const secret = new URLSearchParams(location.search).get("secret") ?? "";

function urlOf(endpoint: string, parameters: Parameters): string {
  const given = Object.entries(parameters).filter(([, value]) => value !== "");
  return `/api/${endpoint}?${new URLSearchParams([...given.map(([key, value]) => [key, String(value)]), ["secret", secret]])}`;
}

async function download<Data>(url: string): Promise<Data> {
  const response = await fetch(url).catch(() => {
    throw new Error("spent view is no longer running. Start it again, and open the address that it prints.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.headers.get("Content-Type") === "application/json"
    ? response.json()
    : (response.arrayBuffer() as Data);
}

/** A recording never changes, so Back and a return to a view need not ask again. */
const remembered = new Map<string, unknown>();
const mostRemembered = 24;

async function load<Data>(url: string): Promise<Data> {
  if (remembered.has(url)) return remembered.get(url) as Data;
  const data = await download<Data>(url);
  if (/^\/api\/(timeline|load|markers|moment)\?/.test(url)) return data;
  remembered.set(url, data);
  for (const oldest of [...remembered.keys()].slice(0, -mostRemembered)) remembered.delete(oldest);
  return data;
}

export function request<Data>(endpoint: string, parameters: Parameters): Promise<Data> {
  return load(urlOf(endpoint, parameters));
}

export interface Answer<Data> {
  /** The latest answer, which stays while the next one loads. */
  data?: Data;
  /** What `data` was asked with. */
  asked?: Parameters;
  error?: string;
  loading: boolean;
}

/**
 * Keeps an answer up to date; null parameters ask nothing. At most one request is in flight, and the ones that were
 * overtaken meanwhile are never sent, so a drag cannot queue up work.
 */
export function useQuery<Data>(endpoint: string, parameters: Parameters | null): Answer<Data> {
  const url = parameters ? urlOf(endpoint, parameters) : "";
  const [answer, setAnswer] = useState<Omit<Answer<Data>, "loading"> & { url: string }>({ url: "" });
  const busy = useRef(false);
  useLayoutEffect(() => {
    if (busy.current || !parameters || answer.url === url) return;
    busy.current = true;
    load<Data>(url)
      .then(
        (data) => ({ url, data, asked: parameters }),
        (error: Error) => ({ url, error: error.message }),
      )
      .then((next) => {
        busy.current = false;
        setAnswer(next);
      });
  }, [url, answer]);
  return parameters ? { ...answer, loading: answer.url !== url } : { loading: false };
}

/** The selection that every view obeys. */
export function useFilter(): Parameters {
  const keys = ["side", "weight", ...filters] as const;
  const state = useViewState(...keys);
  return Object.fromEntries(keys.map((key) => [key, state[key]]));
}
