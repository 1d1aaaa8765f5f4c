// One view: a series in a plane, with its masks, sides, captions and crosshair.

import { dot, length, letters, moved, scaled } from "./vectors.js";

const MOST_PIXELS = 1.2e6; // a larger pane is drawn coarser, so that it keeps up with the wheel
const PARTS = ["above", "left", "right", "below", "title", "place", "notes", "window", "message"];

export class Pane {
  #drawn = {};

  /** `slot` is one of the viewer's series, which may not have loaded yet. */
  constructor(viewer, slot, plane) {
    Object.assign(this, { viewer, slot, plane, element: document.createElement("div"), parts: {} });
    this.element.className = "pane";
    this.element.dataset.plane = plane;
    this.canvas = this.element.appendChild(document.createElement("canvas"));
    for (const name of [...PARTS, "crosshair"]) {
      this.parts[name] = this.element.appendChild(document.createElement("span"));
      this.parts[name].className = name;
    }
  }

  get view() {
    return this.slot.series?.view(this.plane);
  }

  /** The slice that is nearest to the viewer's point. */
  get index() {
    const { depths, normal } = this.view;
    const depth = dot(this.viewer.point, normal);
    const distances = depths.map((own) => Math.abs(own - depth));
    return distances.indexOf(Math.min(...distances));
  }

  /** Whether the viewer's point lies past the ends of the series, or in a gap. */
  get isOutside() {
    const { depths, normal, step } = this.view;
    const reach = Math.max(step, this.slot.series.thickness);
    return Math.abs(depths[this.index] - dot(this.viewer.point, normal)) > 1.01 * reach;
  }

  /** Whether its series is in another frame of reference, so that no mask or point fits it. */
  get isApart() {
    return this.slot.series.frameOfReference !== this.viewer.reference.frameOfReference;
  }

  get place() {
    const { numbers, depths } = this.view;
    const [at, count] = [this.index + 1, depths.length];
    if (this.isOutside) return "Outside this series";
    if (!numbers) return `Reformatted, ${at} of ${count}`;
    const number = numbers[at - 1];
    return number === at ? `Slice ${at} of ${count}` : `Slice ${number} (${at} of ${count})`;
  }

  /** Millimetres in a CSS pixel. Panes of one size and plane share it, whatever their series. */
  get millimetres() {
    const { reference, zoom } = this.viewer;
    const { right, down } = reference.view(this.plane);
    const size = (direction) => {
      const [low, high] = reference.span(direction);
      return high - low + length(reference.rowStep);
    };
    const { clientWidth, clientHeight } = this.element;
    return Math.max(size(right) / clientWidth, size(down) / clientHeight) / zoom;
  }

  /** The place in the patient at `x`, `y` CSS pixels from the pane's corner. */
  pointAt(x, y) {
    const { right, down, normal, depths } = this.view;
    const { centre, point } = this.viewer;
    const depth = this.isOutside ? dot(point, normal) : depths[this.index];
    const middle = moved(centre, normal, depth - dot(centre, normal));
    const beside = moved(middle, right, (x - this.element.clientWidth / 2) * this.millimetres);
    return moved(beside, down, (y - this.element.clientHeight / 2) * this.millimetres);
  }

  draw() {
    const { series, error, caption } = this.slot;
    this.#write({ title: caption, message: series ? "" : (error ?? "Loading…") });
    if (!series || !this.element.clientWidth || !this.element.clientHeight) return;
    this.#drawPixels();
    this.#drawCrosshair();
    this.#write({ ...this.#sides(), ...this.#captions() });
  }

  #grid() {
    const { clientWidth, clientHeight } = this.element;
    const ratio = Math.min(devicePixelRatio, Math.sqrt(MOST_PIXELS / (clientWidth * clientHeight)));
    const step = this.millimetres / ratio;
    return {
      origin: this.pointAt(0.5 / ratio, 0.5 / ratio).map((value) => Math.round(value * 1e4) / 1e4),
      across: scaled(this.view.right, step),
      down: scaled(this.view.down, step),
      width: Math.round(clientWidth * ratio),
      height: Math.round(clientHeight * ratio),
      ratio,
    };
  }

  /** Each step is done again only if what it depends on has changed. */
  #drawPixels() {
    const [{ series }, { masks, showsMask, isFilled }] = [this.slot, this.viewer];
    const grid = this.#grid();
    const shown = showsMask && masks && !this.isApart ? masks.shown.map(({ label }) => label) : [];
    const place = JSON.stringify(grid);
    const look = JSON.stringify([place, series.level, series.width, shown, isFilled]);
    if (look === this.#drawn.look) return;
    const values = place === this.#drawn.place ? this.#drawn.values : series.values(grid);
    this.#drawn = { place, look, values };

    const image = windowed(values, series, grid);
    if (shown.length) {
      const line = isFilled && series.isFlat ? 0 : Math.max(1, Math.round(1.4 * grid.ratio));
      masks.paint(image.data, grid, { fill: isFilled ? (series.isFlat ? 0.7 : 0.35) : 0, line });
    }
    if (this.canvas.width !== grid.width || this.canvas.height !== grid.height) {
      Object.assign(this.canvas, { width: grid.width, height: grid.height });
    }
    this.canvas.getContext("2d").putImageData(image, 0, 0);
  }

  #drawCrosshair() {
    const offset = moved(this.viewer.point, this.pointAt(0, 0), -1);
    const [x, y] = [this.view.right, this.view.down].map((way) => dot(offset, way) / this.millimetres);
    this.parts.crosshair.style.translate = `${x}px ${y}px`;
    const { showsCrosshair, showsMask } = this.viewer; // without the mask, nothing covers the image
    this.parts.crosshair.hidden =
      !(showsCrosshair && showsMask) || this.slot.series.count === 1 || this.isApart;
  }

  #sides() {
    if (this.slot.series.isFlat) return {};
    const { right, down } = this.view;
    const [left, above] = [right, down].map((direction) => letters(scaled(direction, -1)));
    return { left, above, right: letters(right), below: letters(down) };
  }

  #captions() {
    const [{ series, isUnused }, { masks, showsMask, reference }] = [this.slot, this.viewer];
    const figure = (value) => (series.firstWidth < 20 ? value.toPrecision(3) : Math.round(value));
    const notes = [
      masks && !showsMask && "Mask hidden",
      isUnused && "Not used by the model",
      series !== reference &&
        (this.isApart ? "No mask: another frame of reference" : "Placed by its header"),
    ];
    return {
      place: series.isFlat ? "" : this.#position(),
      window: `W ${figure(series.width)}  L ${figure(series.level)}`,
      notes: notes.filter(Boolean).join("\n"),
    };
  }

  /** The slice, and where it lies from the scanner's origin, which gives a sagittal one its side. */
  #position() {
    if (this.isOutside) return this.place;
    const { depths, normal, numbers } = this.view;
    const depth = depths[this.index];
    const way = Math.abs(depth) < 0.5 ? "" : `${letters(scaled(normal, Math.sign(depth)))[0]} `;
    return `${way}${Math.round(Math.abs(depth))} mm\n${numbers ? this.place : "Reformatted"}`;
  }

  #write(texts) {
    for (const [name, text] of Object.entries(texts)) {
      if (this.parts[name].textContent !== text) this.parts[name].textContent = text;
    }
  }
}

function windowed(values, { samples, offset, scale, level, width }, grid) {
  const image = new ImageData(grid.width, grid.height);
  const { data } = image; // it clamps, and takes NaN as 0
  const gain = (255 * scale) / width;
  const black = (level - width / 2 - offset) / scale;
  const next = samples === 3 ? 1 : 0;
  for (let from = 0, to = 0; to < data.length; from += samples, to += 4) {
    data[to] = (values[from] - black) * gain;
    data[to + 1] = (values[from + next] - black) * gain;
    data[to + 2] = (values[from + 2 * next] - black) * gain;
    data[to + 3] = 255;
  }
  return image;
}
