// Points and directions in the patient: millimetres towards the left, posterior and head.

export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
export const scaled = (a, factor) => a.map((value) => value * factor);
export const length = (a) => Math.hypot(...a);
export const unit = (a) => scaled(a, 1 / length(a));
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/** The point that lies `factor` times `direction` from `start`. */
export const moved = (start, direction, factor = 1) =>
  start.map((value, axis) => value + direction[axis] * factor);

export const cross = (a, b) => [
  a[1] * b[2] - a[2] * b[1],
  a[2] * b[0] - a[0] * b[2],
  a[0] * b[1] - a[1] * b[0],
];

/** A direction in DICOM's letters, such as "L", or "LP" if it is over 20° oblique. */
export function letters(direction) {
  return [0, 1, 2]
    .filter((axis) => Math.abs(direction[axis]) > 0.35)
    .sort((a, b) => Math.abs(direction[b]) - Math.abs(direction[a]))
    .map((axis) => ["RL", "AP", "FH"][axis][Number(direction[axis] > 0)])
    .join("");
}
