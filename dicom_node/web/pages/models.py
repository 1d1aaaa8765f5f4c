"""Each model's card and scores, and how often its results are held."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from fastapi import APIRouter, Request, Response
from markdown_it import MarkdownIt
from markupsafe import Markup

from dicom_node.ledger import Ledger
from dicom_node.ledger.statistics import Holds
from dicom_node.web.console import TheConsole
from dicom_node.web.render import page
from segmentation.bundle import CARD, Bundle, shipped_bundles

router = APIRouter()

WEEKS, SCANNERS_SHOWN = 12, 30

# A card comes with a bundle, from anyone: no HTML, no pictures, and links as their text alone.
_markdown = MarkdownIt("js-default").disable("image")
for _rule in ("link_open", "link_close"):
    _markdown.add_render_rule(_rule, lambda *_: "")
for _cell in ("th", "td"):  # without the alignment, an inline style, which the pages' policy bars
    _markdown.add_render_rule(f"{_cell}_open", lambda *_, tag=_cell: f"<{tag}>")


@dataclass(frozen=True)
class Drift:
    """One scanner's jobs, a week at a time, the oldest first."""

    scanner: str
    weeks: list[Holds]

    @property
    def jobs(self) -> int:
        return sum(week.jobs for week in self.weeks)


@router.get("/models")
def list_models(request: Request, console: TheConsole) -> Response:
    config, ledger = console.config(), console.ledger
    running = console.settings.running().models
    bundles = {name: config.bundle(name) for name in running}  # as they are on the disk now
    bundles |= {bundle.path.name: bundle for bundle in shipped_bundles()}
    today = date.fromtimestamp(ledger.now())
    mondays = [today - timedelta(today.weekday(), weeks=ago) for ago in reversed(range(WEEKS))]
    models = [
        {
            "manifest": bundle.manifest,
            "card": _card(bundle),
            "is_changed": running.get(name, bundle.digest) != bundle.digest,
            "routes": [n for n, route in enumerate(config.routes, 1) if route.model == name],
            "drifts": _drifts(ledger, name, since=mondays[0]),
        }
        for name, bundle in bundles.items()
    ]
    return page(request, "models.html", models=models, mondays=mondays, most=SCANNERS_SHOWN)


def _drifts(ledger: Ledger, model: str, *, since: date) -> list[Drift]:
    """The busiest scanner first."""
    start = datetime.combine(since, time.min).timestamp()
    drifts = [
        Drift(scanner, [weeks.get(week, Holds()) for week in range(WEEKS)])
        for scanner, weeks in ledger.statistics.holds(model, since=start, seconds=7 * 86400).items()
    ]
    return sorted(drifts, key=lambda drift: -drift.jobs)


def _card(bundle: Bundle) -> Markup | None:
    if not (path := bundle.path / CARD).is_file():
        return None
    return Markup(_markdown.render(path.read_text(encoding="utf-8", errors="replace")))
