// What the pages add to plain forms and links: refreshing, keys, and a few checks.

import "./keys.js";
import { keepFresh } from "./live.js";

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) {
    event.preventDefault();
  } else if (form.method === "post") {
    form.ariaBusy = "true";
  }
});

document.addEventListener("click", (event) => {
  const { target, detail: clicks } = event;
  // The second click of a double click may land on the next page, at another job's Release.
  if (clicks > 1 && target.closest("form[method=post] button")) event.preventDefault();
  document.getElementById(target.dataset.opens)?.showModal();
  if ("closes" in target.dataset) target.closest("dialog").close();
});

// Going back may bring a page back as it was left.
addEventListener("pageshow", () => {
  for (const form of document.forms) form.ariaBusy = null;
});

document.querySelector("[data-most-files]")?.addEventListener("change", ({ target }) => {
  const { mostFiles, mostMegabytes } = target.dataset;
  const bytes = [...target.files].reduce((sum, file) => sum + file.size + 512, 0); // with headers
  const fits = target.files.length <= mostFiles && bytes <= mostMegabytes * 2 ** 20;
  target.setCustomValidity(fits ? "" : `Choose ${mostFiles} files and ${mostMegabytes} MB at most.`);
});

document.querySelector("[aria-invalid]")?.focus();
if (document.querySelector("[data-refresh]")) keepFresh();
