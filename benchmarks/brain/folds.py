"""Cross-validation on the training cases: short runs of each kind of fusion, scored out of fold."""

import json
from collections.abc import Iterator, Sequence
from itertools import compress
from math import prod
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage, special

from benchmarks.brain.sets import SETS, open_sets
from segmentation.bundle import Bundle
from segmentation.model import Model
from segmentation.predictor import Predictor
from segmentation.preprocessor import Preprocessor
from training.data.dataset import held_out
from training.pretrain import pretrain, save_prior
from training.recipe import Recipe, merged
from training.run import claim, fitted
from training.samples import Sample, prepare
from training.train import plan

FOLDS = 2
KINDS = ("adabn", "channels")
RECORDS = "records.json"
CONSTANT = "all, with a constant code"


def run_folds(extractor: Bundle, out: Path, steps: int) -> None:
    """Train what is not yet trained, and leave each run's records in its folder."""
    dataset, settings = open_sets(SETS, "train")
    recipe = plan(dataset, merged(settings, {"pieces": None, "training": {"steps": steps}}))
    preprocessor = Preprocessor(recipe.manifest(), Model.load(extractor).as_extractor())
    samples = prepare(dataset.cases, preprocessor, recipe.segments)
    for fold in range(FOLDS):
        unseen = np.array(held_out(dataset.cases, 1 / FOLDS, recipe.seed, fold))
        training, prior = list(compress(samples, ~unseen)), out / f"prior-{fold}.safetensors"
        if not prior.exists():
            save_prior(pretrain(training, len(training), recipe), prior)
        for kind in KINDS:
            if (path := out / f"{kind}-{fold}" / RECORDS).exists():
                continue
            change = {"architecture": {"fusion": {"kind": kind}}}
            variant = Recipe.model_validate(merged(recipe.model_dump(), change))
            claim(path.parent, variant, resume=True)
            predictor = fitted(variant, training, folder=path.parent, prior=prior)
            records = [r for s in compress(samples, unseen) for r in _records(predictor, s)]
            path.write_text(json.dumps(records), encoding="utf-8")


def read_records(out: Path, kind: str) -> list[dict]:
    paths = sorted(out.glob(f"{kind}-*/{RECORDS}"))
    return [record for path in paths for record in json.loads(path.read_bytes())]


def _records(predictor: Predictor, sample: Sample) -> Iterator[dict]:
    """One for each subset of the sample's series that the report has a row for."""
    network, names, (folder, _) = (
        predictor.network,
        sample.case.channels,
        sample.case.name.split("/"),
    )
    lone = [name for name in names if folder != "heads-glioma" or name == "flair"]
    subsets = {"all": names} | {name: (name,) for name in lone if len(names) > 1}
    if folder == "brats" and network.fusion.shared:
        subsets[CONSTANT] = names
    for row, inputs in subsets.items():
        part = sample.subset(inputs)
        image = part.image.normalised()
        codes = network.codes(image)
        result = predictor.predict(image, torch.zeros_like(codes) if row == CONSTANT else codes)
        voxel_ml = prod(part.volume.grid.spacing) / 1000
        yield {
            "case": sample.case.name,
            "set": folder,
            "row": row,
            "inputs": list(map(network.input_names.index, inputs)),
            "probabilities": network.prior.classifier(codes).softmax(dim=1).tolist(),
            "scored": part.case.scored(predictor.manifest.segments),
            "truth_ml": ((part.targets > 127).sum(axis=(1, 2, 3)) * voxel_ml).tolist(),
            "certainty": result.evidence.certainty,
            "components": _components(result.logits, part.targets > 127, voxel_ml),
        }


def _components(logits: np.ndarray, truth: np.ndarray, voxel_ml: float) -> Sequence[dict]:
    """Enough about each connected component to score any filter of them later."""
    union = logits.max(axis=0)
    labels, count = ndimage.label(union > 0)
    found, numbers = labels > 0, labels[labels > 0] - 1

    def sums(layers: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(numbers, layer, count) for layer in layers]).T

    marked = logits[:, found] > 0
    sizes, hits = sums(marked) * voxel_ml, sums(marked & truth[:, found]) * voxel_ml
    means = sums(special.expit(union[None, found]))[:, 0] / np.bincount(numbers, minlength=count)
    return [
        {"ml": ml.tolist(), "hit_ml": hit.tolist(), "probability": float(mean)}
        for ml, hit, mean in zip(sizes, hits, means, strict=True)
    ]
