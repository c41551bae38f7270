// Turns the server's shares into one picture for each row. While the next answer loads, the last one is stretched.
import type { Answer } from "../api";
import type { Range } from "../state";

/** In the order of the server's shares. */
export const activities = ["running", "spinning", "runnable", "blocked", "unknown"] as const;

export interface Strips extends Range {
  image: HTMLCanvasElement;
  height: number;
  /** Where each row is in the image, by its list of threads. */
  places: Map<string, number>;
}

/** "#rrggbb" as the four bytes of a pixel. */
function packColour(colour: string): number {
  const hex = colour.length === 4 ? colour.replace(/\w/g, "$&$&") : colour;
  const bytes = [1, 3, 5].map((at) => Number.parseInt(hex.slice(at, at + 2), 16));
  return new Uint32Array(Uint8Array.of(...bytes, 255).buffer)[0] ?? 0;
}

/**
 * Each column has one share, out of 255, for each colour. They are stacked from the bottom, and any that is not 0
 * gets at least a pixel.
 */
export function makeStrips(answer: Answer<ArrayBuffer>, colours: string[], height: number): Strips | null {
  if (!answer.data?.byteLength || !answer.asked) return null;
  const shares = new Uint8Array(answer.data);
  const lists = String(answer.asked.rows).split(";");
  const width = Number(answer.asked.columns);
  const packed = colours.map(packColour);
  const picture = new ImageData(width, lists.length * height);
  const pixels = new Uint32Array(picture.data.buffer);

  for (let row = 0, at = 0; row < lists.length; row++) {
    for (let column = 0; column < width; column++) {
      const bottom = ((row + 1) * height - 1) * width + column;
      let [sum, filled] = [0, 0];
      for (const colour of packed) {
        const share = shares[at++] ?? 0;
        if (!share) continue;
        sum += share;
        const top = Math.min(Math.max(Math.round((sum * height) / 255), filled + 1), height);
        for (; filled < top; filled++) pixels[bottom - filled * width] = colour;
      }
    }
  }

  const image = Object.assign(document.createElement("canvas"), { width, height: picture.height });
  image.getContext("2d")?.putImageData(picture, 0, 0);
  const places = new Map(lists.map((list, row) => [list, row * height]));
  return { image, height, places, from: Number(answer.asked.from), to: Number(answer.asked.to) };
}
