// <study-viewer>: a study's series with a result's masks. All its panes look at one point.

import { bindKeys, bindPointer } from "./controls.js";
import { Masks } from "./masks.js";
import { fetchPacked } from "./packed.js";
import { Pane } from "./pane.js";
import { PLANES, Series } from "./series.js";
import { clamp, dot, letters, moved, scaled } from "./vectors.js";

const MOST_ZOOM = 40;
const MOST_IN_GRID = 6;

class StudyViewer extends HTMLElement {
  panes = [];
  showsMask = true;
  showsCrosshair = true;
  #frame = null;
  #listening = new AbortController();

  async connectedCallback() {
    this.slots = [...this.querySelectorAll("[data-series]")].map((button) => {
      const { series: url, caption, unused } = button.dataset;
      return { button, url, caption, isUnused: unused !== undefined };
    });
    try {
      await this.#loadFirst();
    } catch (error) {
      this.querySelector(".message").textContent = `No picture: ${error.message}`;
      return;
    }
    if (!this.isConnected) return;
    this.#bind();
    this.run("reset");
    for (const slot of this.slots.slice(1)) {
      await fetchPacked(slot.url).then(
        (packed) => (slot.series = new Series(packed)),
        (error) => (slot.error = `No picture: ${error.message}`),
      );
      this.#changed();
    }
  }

  disconnectedCallback() {
    this.#listening.abort();
  }

  /** The images never show without their masks, or they would pass for a result with none. */
  async #loadFirst() {
    const [slot] = this.slots;
    const urls = [slot.url, this.dataset.masks].filter(Boolean);
    const [series, masks] = await Promise.all(urls.map(fetchPacked));
    this.chosen = slot;
    this.reference = slot.series = new Series(series);
    this.masks = masks && new Masks(masks, this.reference);
    this.plane = this.reference.plane;
    this.isFilled = this.reference.isFlat;
    this.isGrid = this.slots.length > 1 && sessionStorage.grid === "true";
  }

  #bind() {
    const { signal } = this.#listening;
    bindKeys(this, signal);
    for (const slot of this.slots) slot.button.onclick = () => this.#hang({ chosen: slot, isGrid: false });
    for (const button of this.querySelectorAll("[data-do]")) {
      button.onclick = () => this.run(button.dataset.do);
    }
    this.slider = this.querySelector("input");
    this.slider.oninput = () => this.goTo(this.slider.valueAsNumber);
    document.addEventListener("change", () => this.#changed(), { signal });
    new ResizeObserver(() => this.#changed()).observe(this);
    for (const part of this.querySelectorAll("[data-volume]")) part.hidden = this.reference.count === 1;
  }

  /** The switches of the segments, which are beside the viewer with their measurements. */
  get legend() {
    return [...document.querySelectorAll("[data-segment] input")];
  }

  /** The pane that keys and the slider act on. */
  get main() {
    return this.panes.find((pane) => pane.slot === this.chosen && pane.plane === this.plane);
  }

  run(command) {
    if (PLANES.includes(command) && this.reference.count > 1) this.#hang({ plane: command });
    if (command === "grid" && this.slots.length > 1) this.#hang({ isGrid: !this.isGrid });
    if (command === "mask") this.showsMask = !this.showsMask;
    if (command === "fill") this.isFilled = !this.isFilled;
    if (command === "crosshair") this.showsCrosshair = !this.showsCrosshair;
    if (command === "finding" || command === "reset") {
      this.point = this.masks?.focus ?? this.reference.centre;
      if (this.zoom > 1) this.centre = this.point;
    }
    if (command === "reset") {
      for (const { series } of this.slots) series?.resetWindow();
      this.#hang({ centre: this.reference.centre, zoom: 1 });
    }
    this.#changed();
  }

  step(slices, pane = this.main) {
    if (pane.view && slices) this.goTo(pane.index + (pane.isOutside ? 0 : slices), pane);
  }

  goTo(index, pane = this.main) {
    const { depths, normal } = pane.view;
    const depth = depths[clamp(index, 0, depths.length - 1)];
    this.point = moved(this.point, normal, depth - dot(this.point, normal));
    this.#changed();
  }

  pointTo(point, pane) {
    Object.assign(this, { point, chosen: pane.slot });
    this.#changed();
  }

  turnSeries(by) {
    this.#hang({ chosen: this.slots.at((this.slots.indexOf(this.chosen) + by) % this.slots.length) });
  }

  enlarge({ slot, plane }) {
    this.#hang({ chosen: slot, plane, isGrid: false });
  }

  zoomBy(factor, anchor = this.point) {
    const zoom = clamp(this.zoom * factor, 0.5, MOST_ZOOM);
    this.centre = moved(anchor, moved(this.centre, anchor, -1), this.zoom / zoom);
    this.zoom = zoom;
    this.#changed();
  }

  /** `x` and `y` are CSS pixels, here and in `changeWindow`. */
  pan(x, y, pane = this.main) {
    if (!pane.view) return;
    const { right, down } = pane.view;
    this.centre = moved(moved(this.centre, right, -x * pane.millimetres), down, -y * pane.millimetres);
    this.#changed();
  }

  changeWindow(x, y, { slot: { series } } = this.main) {
    if (!series) return;
    series.width = Math.max(series.width * Math.exp(x / 250), series.firstWidth / 500);
    series.level += (y * series.width) / 500;
    this.#changed();
  }

  /** Lays the panes out: one series in three planes, or else the series in one plane. */
  #hang(changes) {
    Object.assign(this, changes);
    if ("isGrid" in changes && this.slots.length > 1) sessionStorage.grid = this.isGrid;
    const others = this.reference.count > 1 ? PLANES.filter((each) => each !== this.plane) : [];
    const first = this.slots.indexOf(this.chosen) - (this.slots.indexOf(this.chosen) % MOST_IN_GRID);
    const wanted = this.isGrid
      ? this.slots.slice(first, first + MOST_IN_GRID).map((slot) => [slot, this.plane])
      : [this.plane, ...others.reverse()].map((plane) => [this.chosen, plane]);
    this.panes = wanted.map(([slot, plane]) => new Pane(this, slot, plane));
    const area = this.querySelector(".panes");
    area.dataset.layout = this.isGrid ? "grid" : others.length ? "planes" : "single";
    area.replaceChildren(...this.panes.map((pane) => pane.element));
    for (const pane of this.panes) bindPointer(this, pane);
    this.#changed();
  }

  /** However many changes come between two frames of the screen, they are drawn once. */
  #changed() {
    this.ariaBusy = "true";
    this.#frame ??= requestAnimationFrame(() => {
      this.#frame = null;
      this.#readLegend();
      for (const pane of this.panes) {
        pane.element.classList.toggle("main", pane === this.main);
        pane.draw();
      }
      this.#drawTools();
      this.#drawSlider();
      this.ariaBusy = String(this.slots.some((slot) => !slot.series && !slot.error));
    });
  }

  #readLegend() {
    for (const box of this.legend) {
      const label = box.parentElement.dataset.segment;
      const segment = this.masks?.segments.find((each) => each.label === label);
      if (!segment) continue;
      segment.isOn = box.checked;
      box.parentElement.style.setProperty("--colour", `rgb(${segment.colour})`);
    }
  }

  #drawTools() {
    const pressed = { grid: this.isGrid, mask: this.showsMask, fill: this.isFilled };
    for (const plane of PLANES) pressed[plane] = plane === this.plane;
    for (const button of this.querySelectorAll("[data-do]")) {
      button.ariaPressed = pressed[button.dataset.do] ?? null;
    }
    for (const slot of this.slots) slot.button.ariaPressed = slot === this.chosen && !this.isGrid;
  }

  #drawSlider() {
    const { view } = this.main;
    this.slider.disabled = !view;
    if (!view) return;
    this.slider.max = view.depths.length - 1;
    this.slider.value = this.main.index;
    this.querySelector("output").value = this.slider.ariaValueText = this.main.place;
    const onward = scaled(view.normal, Math.sign(view.depths.at(-1) - view.depths[0]));
    this.querySelectorAll(".slider b").forEach((end, at) => {
      end.textContent = letters(scaled(onward, at ? 1 : -1)).slice(0, 1);
    });
    const marks = this.querySelector(".track canvas");
    marks.width = view.depths.length;
    const context = marks.getContext("2d");
    this.masks?.along(view).forEach((colour, at) => {
      context.fillStyle = colour ? `rgb(${colour})` : "transparent";
      context.fillRect(at, 0, 1, 1);
    });
    marks.parentElement.style.setProperty("--slices", view.depths.length);
  }
}

customElements.define("study-viewer", StudyViewer);
