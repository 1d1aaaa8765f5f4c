// Replacing each data-live part of a page when the server's version of it changes.
//
// Nothing moves under a person's hand. While the pointer is on a list, or a dialog is open, only
// the parts marked data-live="steady" change, as they keep their size.

const REFRESH_MS = 2000;

const liveParts = (root) => [...root.querySelectorAll("[data-live]")];

export function keepFresh() {
  const shown = new Map(liveParts(document).map((part) => [part.id, part.outerHTML]));
  let latest = [];

  function show() {
    const isPointing = document.querySelector("[data-live] tbody:hover");
    const isHeld = isPointing || document.querySelector("dialog[open]");
    const changed = latest.filter((part) => shown.get(part.id) !== part.outerHTML);
    const due = changed.filter((part) => !isHeld || part.dataset.live === "steady");
    const focused = document.activeElement;
    for (const part of due) {
      shown.set(part.id, part.outerHTML);
      document.getElementById(part.id)?.replaceWith(document.importNode(part, true));
    }
    if (!focused.isConnected && focused.matches("a")) document.getElementById(focused.id)?.focus();
    document.getElementById("paused").hidden = !isPointing || due.length === changed.length;
  }

  async function refresh() {
    const response = await fetch(location.href, { headers: { "X-Refresh": "1" } });
    const isOver = response.redirected || [403, 404].includes(response.status); // the session, or this job
    if (isOver) return location.reload();
    if (response.status >= 500) throw new Error(response.statusText);
    latest = liveParts(new DOMParser().parseFromString(await response.text(), "text/html"));
    show();
  }

  async function tick() {
    if (!document.hidden) {
      document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
    }
    setTimeout(tick, REFRESH_MS);
  }
  setTimeout(tick, REFRESH_MS);
}
