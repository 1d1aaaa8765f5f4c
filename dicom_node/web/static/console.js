// What the pages add to plain forms and links: refreshing, the picture, and a few checks.

const REFRESH_MS = 2000;

// On a page marked data-refresh, replace each data-live part when the server's version changes.
function keepFresh() {
  const live = (root) => root.querySelectorAll("[data-live]");
  const served = new Map([...live(document)].map((part) => [part.id, part.outerHTML]));

  async function refresh() {
    const response = await fetch(location.href, { headers: { "X-Refresh": "1" } });
    if (response.redirected) return location.reload(); // the session has ended
    if (!response.ok) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const part of live(page)) {
      if (served.get(part.id) === part.outerHTML) continue;
      served.set(part.id, part.outerHTML);
      document.getElementById(part.id)?.replaceWith(part);
    }
  }

  async function tick() {
    if (!document.hidden) {
      document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
    }
    setTimeout(tick, REFRESH_MS);
  }
  setTimeout(tick, REFRESH_MS);
}

// A job's picture. It asks for one frame at a time, and skips those scrolled past meanwhile.
class FrameViewer extends HTMLElement {
  pictures = new Map();

  async connectedCallback() {
    this.slider = this.querySelector("input");
    const first = await this.load("");
    if (!this.slider) return this.show(first);
    Object.assign(this.slider, { value: first ?? 0, disabled: false });
    this.slider.addEventListener("input", () => this.follow());
    this.querySelector(".screen").addEventListener("wheel", (event) => {
      event.preventDefault();
      this.slider.stepUp(Math.sign(event.deltaY));
      this.follow();
    });
    this.follow();
  }

  disconnectedCallback() {
    this.pictures.forEach((picture) => URL.revokeObjectURL(picture));
  }

  async follow() {
    const frame = this.slider.valueAsNumber;
    this.querySelector("output").value = `Slice ${frame + 1} of ${Number(this.slider.max) + 1}`;
    if (this.loading) return;
    this.loading = true;
    if (!this.pictures.has(frame)) await this.load(`?frame=${frame}`);
    this.loading = false;
    this.show(frame);
    if (frame !== this.slider.valueAsNumber) this.follow();
  }

  async load(query) {
    const headers = { Accept: "image/png, application/json" };
    try {
      const response = await fetch(this.dataset.source + query, { headers });
      if (response.redirected) return location.reload();
      if (response.status >= 500) throw new Error("the console failed; its log says where");
      if (!response.ok) throw new Error((await response.json()).error);
      const frame = Number(response.headers.get("X-Frame"));
      this.pictures.set(frame, URL.createObjectURL(await response.blob()));
      return frame;
    } catch (error) {
      this.querySelector("p").textContent = `No picture: ${error.message}`;
    }
  }

  show(frame) {
    const [image, picture] = [this.querySelector("img"), this.pictures.get(frame)];
    if (picture) image.src = picture;
    image.hidden = !picture;
    this.querySelector("p").hidden = Boolean(picture);
  }
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) {
    event.preventDefault();
  } else if (form.method === "post") {
    form.ariaBusy = "true";
  }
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

if (document.querySelector("[data-refresh]")) keepFresh();
customElements.define("frame-viewer", FrameViewer);
