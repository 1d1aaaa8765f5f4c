"""Learn from some familiar images what an imported nnU-Net should doubt."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch

from dicom_node.reader.errors import UnreadableError
from dicom_node.reader.load import load_image
from dicom_node.reader.sequences import T1, T1CE, sequences
from dicom_node.reader.splitting import grouped, stacks_of
from dicom_node.reader.stack import Stack
from segmentation.nnunet.model import NnUNet
from segmentation.segmenter import Candidate
from training.calibrate import limits_of
from training.data.cases import unmarked
from training.data.dicom import instances_in
from training.data.files import image_files, read_image
from training.data.folders import CHANNEL_SUFFIX
from training.errors import TrainingError
from training.progress import tracked

MOST_CASES = 20  # each takes as long as a job

Reader = Callable[[], list[Candidate]]


def calibrate(model: NnUNet, folder: Path) -> int:
    """Give the model its limits of doubt, and return from how many cases."""
    cases = list(_cases(folder, model.manifest.inputs).items())
    if not cases:
        raise TrainingError(f"{folder} has no pictures, volumes or DICOM images")
    evidence = []
    for name, read in tracked(cases[:: -(-len(cases) // MOST_CASES)], "Calibrating"):
        try:
            evidence.append(model.examine(read())[1])
        except (UnreadableError, ValueError) as error:
            raise TrainingError(f"the model can't take the familiar {name}: {error}") from error
    if not any(each.certainty for each in evidence):
        raise TrainingError(
            f"the model finds nothing in the images of {folder}: are they like its training images?"
        )
    features = torch.stack([each.features for each in evidence])[:, None]
    may_be_empty = not all(each.certainty for each in evidence)
    model.resemblance, limits = limits_of(evidence, features, may_be_empty=may_be_empty)
    model.manifest = model.manifest.with_runtime(familiar=limits)
    return len(evidence)


def _cases(folder: Path, inputs: Sequence[str]) -> dict[str, Reader]:
    """Files as in ``imagesTr/``, or else DICOM images."""
    files = (
        image_files(folder / "imagesTr") or image_files(folder / "images") or image_files(folder)
    )
    if files:
        stems = grouped(files, lambda stem: CHANNEL_SUFFIX.sub("", stem))
        return {
            name: partial(_from_files, [files[stem] for stem in own], inputs)
            for name, own in stems.items()
        }
    images = (each for each in instances_in(folder) if each.has_pixels and not each.is_result)
    stacks = (stack for stack in stacks_of(images) if not stack.flaw)
    cases = grouped(stacks, lambda s: s.first.text("StudyInstanceUID") if len(inputs) > 1 else s)
    return {
        str(own[0].first.instance.path): partial(_from_dicom, own, inputs) for own in cases.values()
    }


def _from_files(paths: Sequence[Path], inputs: Sequence[str]) -> list[Candidate]:
    case = unmarked(tuple(map(read_image, paths)))
    if len(inputs) == 1:
        return [Candidate(case.image)]
    return [Candidate(image, (name,)) for name, image in zip(inputs, case.channels, strict=False)]


def _from_dicom(stacks: Sequence[Stack], inputs: Sequence[str]) -> list[Candidate]:
    """A T1 that says nothing of contrast has none."""
    said = (sequences(stack.first) for stack in stacks)
    names = [tuple(n for n in ((T1,) if own == (T1, T1CE) else own) if n in inputs) for own in said]
    return [Candidate(load_image(s.frames), own) for s, own in zip(stacks, names, strict=True)]
