"""Each model's card and scores, and how its versions have fared here."""

from datetime import date, datetime, time, timedelta

from fastapi import APIRouter, Request, Response
from markdown_it import MarkdownIt
from markupsafe import Markup

from dicom_node.reader.splitting import grouped
from dicom_node.web.console import TheConsole
from dicom_node.web.quality import SCANNERS_SHOWN, WEEKS, Figures
from dicom_node.web.render import page
from segmentation.bundle import CARD, Bundle, shipped_bundles

router = APIRouter()

# A card comes with a bundle, from anyone: no HTML, no pictures, and links as their text alone.
_markdown = MarkdownIt("js-default").disable("image")
for _rule in ("link_open", "link_close"):
    _markdown.add_render_rule(_rule, lambda *_: "")
for _cell in ("th", "td"):  # without the alignment, an inline style, which the pages' policy bars
    _markdown.add_render_rule(f"{_cell}_open", lambda *_, tag=_cell: f"<{tag}>")


@router.get("/models")
def list_models(request: Request, console: TheConsole) -> Response:
    """A model's figures, which cover all its versions, are shown with the first of them."""
    config, ledger = console.config(), console.ledger
    running = console.settings.running().models
    bundles = {name: config.bundle(name) for name in running}  # as they are on the disk now
    bundles |= {bundle.path.name: bundle for bundle in shipped_bundles()}
    today = date.fromtimestamp(ledger.now())
    mondays = [today - timedelta(today.weekday(), weeks=ago) for ago in reversed(range(WEEKS))]
    figures = Figures(ledger, since=datetime.combine(mondays[0], time.min).timestamp())
    routes = list(enumerate(config.routes, 1))
    models = [
        {
            "manifest": bundles[name].manifest,
            "card": _card(bundles[name]),
            "is_changed": running.get(name, bundles[name].digest) != bundles[name].digest,
            "routes": [number for number, route in routes if route.model == name],
            "shadows": [number for number, route in routes if route.shadow == name],
            "record": figures.of({own, *names}) if name == names[0] else None,
        }
        for own, names in grouped(bundles, lambda name: bundles[name].manifest.name).items()
        for name in names
    ]
    return page(request, "models.html", models=models, mondays=mondays, most=SCANNERS_SHOWN)


def _card(bundle: Bundle) -> Markup | None:
    if not (path := bundle.path / CARD).is_file():
        return None
    return Markup(_markdown.render(path.read_text(encoding="utf-8", errors="replace")))
