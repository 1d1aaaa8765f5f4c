// One series in memory: where its slices lie, the planes it is viewed in, and its values there.
//
// A grid is { origin, across, down, width, height }: the place of a view's first pixel, and the
// steps to its neighbours. Slices keep their own positions, so tilts and uneven steps are true.

import { clamp, cross, dot, length, moved, scaled, unit } from "./vectors.js";

export const PLANES = ["sagittal", "coronal", "axial"]; // by the patient axis that is their normal

export class Series {
  #views = {};

  constructor({ head, buffer, start }) {
    Object.assign(this, head);
    [this.count, this.rows, this.columns, this.samples] = head.shape;
    this.pixels = new (head.bits === 8 ? Uint8Array : Uint16Array)(buffer, start);
    this.normal = unit(cross(this.columnStep, this.rowStep));
    if (dot(moved(this.origins.at(-1), this.origins[0], -1), this.normal) < 0) {
      this.normal = scaled(this.normal, -1);
    }
    this.heights = this.origins.map((origin) => dot(origin, this.normal));
    const steps = this.heights.slice(1).map((height, at) => height - this.heights[at]);
    this.step = steps.sort((a, b) => a - b)[steps.length >> 1] || this.thickness || 1;
    this.corners = [0, this.count - 1].flatMap((slice) =>
      [0, this.rows - 1].flatMap((row) => [0, this.columns - 1].map((c) => this.at(slice, row, c))),
    );
    this.centre = scaled(this.corners.reduce((sum, corner) => moved(sum, corner)), 1 / 8);
    this.#findAxes();
    this.resetWindow();
  }

  resetWindow() {
    const [low, high] = this.window;
    this.level = (low + high) / 2;
    this.width = this.firstWidth = Math.max(high - low, this.scale);
  }

  at(slice, row, column) {
    return moved(moved(this.origins[slice], this.rowStep, row), this.columnStep, column);
  }

  /** Its own three axes, each put down to the patient axis that it is nearest to. */
  #findAxes() {
    const free = [2, 1, 0];
    this.axes = [];
    for (const step of [scaled(this.normal, this.step), this.columnStep, this.rowStep]) {
      const axis = free.reduce((a, b) => (Math.abs(step[b]) > Math.abs(step[a]) ? b : a));
      free.splice(free.indexOf(axis), 1);
      this.axes[axis] = scaled(step, Math.sign(step[axis]) || 1);
      this.plane ??= PLANES[axis];
    }
  }

  /**
   * A plane as radiologists hang it. `depths` are its slices' places along `normal`, in the order
   * of browsing, and `numbers` the PACS's for them if the series was acquired in this plane.
   */
  view(plane) {
    return (this.#views[plane] ??= this.#makeView(plane));
  }

  #makeView(plane) {
    const [left, back, up] = this.axes.map(unit);
    const right = plane === "sagittal" ? back : left;
    const down = plane === "axial" ? back : scaled(up, -1);
    const axis = this.axes[PLANES.indexOf(plane)];
    const [normal, step] = [unit(axis), length(axis)];
    if (plane === this.plane) {
      const order = [...this.numbers.keys()];
      if (this.numbers[0] > this.numbers.at(-1)) order.reverse();
      const depths = order.map((slice) => dot(this.origins[slice], normal));
      return { right, down, normal, step, depths, numbers: order.map((at) => this.numbers[at]) };
    }
    const [low, high] = this.span(normal);
    const count = Math.round((high - low) / step) + 1;
    const depths = Array.from({ length: count }, (_, at) => low + at * step);
    return { right, down, normal, step, depths };
  }

  span(direction) {
    const places = this.corners.map((corner) => dot(corner, direction));
    return [Math.min(...places), Math.max(...places)];
  }

  /** Its stored values on a grid, interpolated, with NaN where it has no image. */
  values(grid) {
    const { samples, columns, rows, pixels } = this;
    const values = new Float32Array(grid.width * grid.height * samples).fill(NaN);
    const add = (out, slice, row, column, weight) => {
      const r = clamp(row, 0, rows - 1);
      const c = clamp(column, 0, columns - 1);
      const top = Math.floor(r);
      const left = Math.floor(c);
      const below = top < rows - 1 ? columns * samples : 0;
      const beside = left < columns - 1 ? samples : 0;
      let at = ((slice * rows + top) * columns + left) * samples;
      for (let sample = 0; sample < samples; sample++, at++) {
        const upper = pixels[at] + (pixels[at + beside] - pixels[at]) * (c - left);
        const lower = pixels[at + below] + (pixels[at + below + beside] - pixels[at + below]) * (c - left);
        values[out + sample] += weight * (upper + (lower - upper) * (r - top));
      }
    };
    const [rowAt, columnAt] = this.#starts();
    this.#walk(grid, (at, slice, other, share, v, u) => {
      for (let sample = 0; sample < samples; sample++) values[at * samples + sample] = 0;
      add(at * samples, slice, v - rowAt[slice], u - columnAt[slice], 1 - share);
      if (share) add(at * samples, other, v - rowAt[other], u - columnAt[other], share);
    });
    return values;
  }

  /** For each pixel of a grid, the nearest slice, or -1, and the nearest pixel in that. */
  nearest(grid) {
    const slices = new Int32Array(grid.width * grid.height).fill(-1);
    const offsets = new Int32Array(slices.length);
    const [rowAt, columnAt] = this.#starts();
    this.#walk(grid, (at, slice, _other, _share, v, u) => {
      slices[at] = slice;
      offsets[at] = ((v - rowAt[slice] + 0.5) | 0) * this.columns + ((u - columnAt[slice] + 0.5) | 0);
    });
    return { slices, offsets };
  }

  /** Directions whose product with a point counts rows and columns. */
  #rulers() {
    return [this.rowStep, this.columnStep].map((step) => scaled(step, 1 / dot(step, step)));
  }

  #starts() {
    return this.#rulers().map((ruler) => Float64Array.from(this.origins, (at) => dot(at, ruler)));
  }

  /** Visits each pixel that is on a slice. A gap, such as a missing slice, is left out. */
  #walk({ origin, across, down, width, height }, visit) {
    const { heights, rows, columns } = this;
    const [h, v, u] = [this.normal, ...this.#rulers()].map((ruler) =>
      Float64Array.from([origin, across, down], (vector) => dot(vector, ruler)),
    );
    const [rowAt, columnAt] = this.#starts();
    const [last, reach] = [this.count - 1, 0.55 * Math.max(this.step, this.thickness)];
    let slice = 0;
    for (let y = 0, at = 0; y < height; y++) {
      for (let x = 0; x < width; x++, at++) {
        const here = h[0] + x * h[1] + y * h[2];
        while (slice < last && 2 * here > heights[slice] + heights[slice + 1]) slice++;
        while (slice > 0 && 2 * here < heights[slice] + heights[slice - 1]) slice--;
        const off = here - heights[slice];
        const row = v[0] + x * v[1] + y * v[2];
        const column = u[0] + x * u[1] + y * u[2];
        const r = row - rowAt[slice] + 0.5;
        const c = column - columnAt[slice] + 0.5;
        if (Math.abs(off) > reach || r < 0 || c < 0 || r >= rows || c >= columns) continue;
        const other = clamp(slice + (off > 0 ? 1 : -1), 0, last);
        const share = other === slice ? 0 : off / (heights[other] - heights[slice]);
        visit(at, slice, other, share > 0.01 ? share : 0, row, column);
      }
    }
  }
}
