// A result's segments, which lie on the slices of one series.

import { dot } from "./vectors.js";

export class Masks {
  #marks = new WeakMap();

  constructor({ head, buffer, start }, series) {
    const bytes = Math.ceil((series.rows * series.columns) / 8);
    this.series = series;
    this.focus = head.focus && series.at(...head.focus);
    this.segments = head.segments.map(({ label, colour, frames }) => {
      const slices = new Array(series.count).fill(null);
      for (const frame of frames) {
        slices[frame] = new Uint8Array(buffer, start, bytes);
        start += bytes;
      }
      return { label, colour, slices, isEmpty: !frames.length, isOn: true };
    });
  }

  get shown() {
    return this.segments.filter((segment) => segment.isOn && !segment.isEmpty);
  }

  /** Draws the segments that are on into RGBA `pixels`. Where they overlap, the last one shows. */
  paint(pixels, grid, { fill, line }) {
    const { slices, offsets } = this.series.nearest(grid);
    const { width } = grid;
    const under = fill ? pixels.slice() : null;
    const inside = new Uint8Array(slices.length);
    for (const { colour, slices: bits } of this.shown) {
      for (let at = 0; at < inside.length; at++) {
        const own = slices[at] < 0 ? null : bits[slices[at]];
        inside[at] = own === null ? 0 : (own[offsets[at] >> 3] >> (offsets[at] & 7)) & 1;
      }
      for (let at = inside.indexOf(1); at >= 0; at = inside.indexOf(1, at + 1)) {
        const x = at % width;
        const isEdge =
          line &&
          ((x >= line && inside[at - line] === 0) ||
            (x < width - line && inside[at + line] === 0) ||
            inside[at - line * width] === 0 ||
            inside[at + line * width] === 0);
        for (let channel = 0; channel < 3 && (isEdge || fill); channel++) {
          const to = 4 * at + channel;
          pixels[to] = isEdge ? colour[channel] : under[to] + (colour[channel] - under[to]) * fill;
        }
      }
    }
  }

  /** For each slice of a view, the colour of the last shown segment that it cuts, or null. */
  along(view) {
    if (!this.#marks.has(view)) {
      this.#marks.set(view, new Map(this.segments.map((each) => [each, this.#cuts(each, view)])));
    }
    const cuts = this.#marks.get(view);
    const shown = this.shown;
    return view.depths.map((_, at) => shown.findLast((each) => cuts.get(each)[at])?.colour ?? null);
  }

  #cuts(segment, { normal, depths }) {
    const { origins, rowStep, columnStep, columns, step } = this.series;
    const [perRow, perColumn] = [dot(rowStep, normal), dot(columnStep, normal)];
    const through = step * Math.abs(dot(this.series.normal, normal));
    const reach = 0.49 * Math.max(through, Math.abs(perRow), Math.abs(perColumn));
    const grain = reach / 4;
    const marked = new Set();
    segment.slices.forEach((bits, slice) => {
      const first = dot(origins[slice], normal);
      bits?.forEach((byte, index) => {
        for (let at = 8 * index; byte; byte >>= 1, at++) {
          const depth = first + Math.floor(at / columns) * perRow + (at % columns) * perColumn;
          if (byte & 1) marked.add(Math.round(depth / grain));
        }
      });
    });
    const places = [...marked].map((place) => place * grain);
    return depths.map((depth) => places.some((place) => Math.abs(place - depth) <= reach));
  }
}
