// The mouse, the trackpad and the keys, bound as in a PACS.

import { isTaken } from "../keys.js";

const NOTCH = 120; // the pixels that a wheel reports for one click, roughly
const SWIPE = 24; // the pixels that fingers travel for one slice
const PAUSE_MS = 150;
const CLICK = 4; // a pointer that moves further than this is dragging

const KEYS = {
  ArrowUp: (viewer) => viewer.step(-1),
  ArrowDown: (viewer) => viewer.step(1),
  PageUp: (viewer) => viewer.step(-5),
  PageDown: (viewer) => viewer.step(5),
  Home: (viewer) => viewer.step(-Infinity),
  End: (viewer) => viewer.step(Infinity),
  ArrowLeft: (viewer) => viewer.turnSeries(-1),
  ArrowRight: (viewer) => viewer.turnSeries(1),
  "Shift ArrowUp": (viewer) => viewer.pan(0, 30),
  "Shift ArrowDown": (viewer) => viewer.pan(0, -30),
  "Shift ArrowLeft": (viewer) => viewer.pan(30, 0),
  "Shift ArrowRight": (viewer) => viewer.pan(-30, 0),
  "+": (viewer) => viewer.zoomBy(1.25),
  "=": (viewer) => viewer.zoomBy(1.25),
  "-": (viewer) => viewer.zoomBy(0.8),
  "[": (viewer) => viewer.changeWindow(-20, 0),
  "]": (viewer) => viewer.changeWindow(20, 0),
  ",": (viewer) => viewer.changeWindow(0, -20),
  ".": (viewer) => viewer.changeWindow(0, 20),
};
const COMMANDS = {
  a: "axial", c: "coronal", s: "sagittal", g: "grid",
  m: "mask", o: "fill", f: "finding", x: "crosshair", 0: "reset",
};

export function bindKeys(viewer, signal) {
  function onKey(event) {
    if (isTaken(event) || document.querySelector("dialog[open]")) return;
    const move = KEYS[(event.shiftKey && event.key.startsWith("Arrow") ? "Shift " : "") + event.key];
    const command = COMMANDS[event.key.toLowerCase()];
    const segment = Number(event.key) > 0 && viewer.legend[event.key - 1];
    if (!(move || command || segment)) return;
    event.preventDefault();
    if (move) move(viewer);
    else if (event.repeat) return;
    else if (command) viewer.run(command);
    else segment.click();
  }
  document.addEventListener("keydown", onKey, { signal });
}

export function bindPointer(viewer, pane) {
  const { element } = pane;
  const pointUnder = ({ clientX, clientY }) => {
    const { left, top } = element.getBoundingClientRect();
    return pane.pointAt(clientX - left, clientY - top);
  };
  const slicesOf = wheelCounter();

  function onWheel(event) {
    event.preventDefault();
    if (!pane.view) return;
    if (event.ctrlKey || event.metaKey || pane.slot.series.count === 1) {
      const pixels = event.deltaMode ? NOTCH * Math.sign(event.deltaY) : event.deltaY;
      const pinch = event.ctrlKey && Math.abs(pixels) < NOTCH / 2 ? 5 : 1;
      viewer.zoomBy(Math.exp(-0.002 * pinch * pixels), pointUnder(event));
    } else {
      viewer.step(slicesOf(event), pane);
    }
  }

  function onPress(press) {
    if (!pane.view) return;
    press.preventDefault();
    viewer.focus({ preventScroll: true });
    const pans = press.button === 1 || press.shiftKey !== pane.slot.series.isFlat;
    const anchor = pointUnder(press);
    let last = press;
    element.setPointerCapture(press.pointerId);
    element.onpointermove = (event) => {
      const [x, y] = [event.clientX - last.clientX, event.clientY - last.clientY];
      if (last === press && Math.hypot(x, y) < CLICK) return;
      if (press.button === 2) viewer.zoomBy(Math.exp(-0.006 * y), anchor);
      else if (pans) viewer.pan(x, y, pane);
      else viewer.changeWindow(x, y, pane);
      last = event;
    };
    element.onpointerup = element.onpointercancel = ({ type }) => {
      element.onpointermove = element.onpointerup = element.onpointercancel = null;
      if (type === "pointerup" && last === press && !press.button) viewer.pointTo(anchor, pane);
    };
  }

  element.addEventListener("wheel", onWheel, { passive: false });
  element.addEventListener("pointerdown", onPress);
  element.addEventListener("dblclick", () => viewer.enlarge(pane));
  element.addEventListener("contextmenu", (event) => event.preventDefault());
}

/**
 * A wheel moves a slice for each click, and a trackpad one for each stretch of its swipe. The first
 * event after a pause always moves one, as some wheels report only a few pixels for a slow click.
 */
function wheelCounter() {
  let [travelled, lastTime, isSwipe] = [0, -Infinity, false];
  return ({ deltaY, deltaMode, timeStamp }) => {
    if (!deltaY) return 0;
    const isFirst = timeStamp - lastTime > PAUSE_MS;
    lastTime = timeStamp;
    if (isFirst || travelled * deltaY < 0) travelled = 0;
    isSwipe = (isSwipe && !isFirst) || (!deltaMode && Math.abs(deltaY) < NOTCH / 3);
    const clicks = Math.max(1, Math.round(Math.abs(deltaY) / NOTCH));
    if (isFirst || !isSwipe) return Math.sign(deltaY) * clicks;
    const slices = Math.trunc((travelled += deltaY) / SWIPE);
    travelled -= slices * SWIPE;
    return slices;
  };
}
