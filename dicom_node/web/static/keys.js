// The keys of whatever has aria-keyshortcuts, and the arrows in a list of jobs.

const CONFIRMING = ["Enter", " ", "Tab", "Shift", "r", "R"]; // any other key calls off a release

/** Whether a key belongs to the browser, or to a field that is being typed in. */
export function isTaken(event) {
  const isTyping = event.target.matches(
    "textarea, select, input:not([type=radio], [type=checkbox], [type=range])",
  );
  const isAltGraph = event.getModifierState("AltGraph");
  return isTyping || event.metaKey || ((event.ctrlKey || event.altKey) && !isAltGraph);
}

function press(control) {
  control.focus();
  // A button that posts is only chosen, so that no single key sends a result: Enter presses it.
  if (!(control.form && control.type === "submit")) control.click();
}

function moveInList(step) {
  const rows = [...document.querySelectorAll(".whole-row")];
  const at = rows.indexOf(document.activeElement);
  const next = rows[at < 0 ? 0 : Math.max(0, Math.min(rows.length - 1, at + step))];
  next?.focus();
  return next;
}

document.addEventListener("keydown", (event) => {
  if (isTaken(event)) return;
  const dialog = document.querySelector("dialog[open]");
  const control = [...(dialog ?? document).querySelectorAll("[aria-keyshortcuts]")].find(
    (each) => each.ariaKeyShortcuts === event.key.toUpperCase() && each.closest("dialog") === dialog,
  );
  if (event.target.id === "key-R" && !CONFIRMING.includes(event.key)) event.target.blur();
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (control) {
    event.preventDefault();
    if (!event.repeat) press(control);
  } else if (step && moveInList(step)) {
    event.preventDefault();
  }
});
