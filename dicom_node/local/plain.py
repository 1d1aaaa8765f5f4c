"""The job on a case of plain files: read, segment, measure, and write label maps."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from dicom_node import holds
from dicom_node.job import LoadedModel
from dicom_node.local.case_result import CaseResult, Output
from dicom_node.local.cases import Case, series_names
from dicom_node.planning.outcome import JobError
from dicom_node.reader.sequences import plain_if_only_t1
from dicom_node.results.findings import Finding, findings_of
from segmentation.files.formats import read_file
from segmentation.files.image_file import FileError, ImageFile
from segmentation.files.labels import label_maps
from segmentation.manifest import CONTRAST_INPUT, Manifest
from segmentation.segmenter import Candidate, Doubt
from segmentation.volume import Volume

NO_CONTRAST = "the file's name does not say t1ce"
SEVERAL_PATIENTS = Doubt(
    "grouping", "its numbered files may be of several patients; put each sequence in their names"
)
SAME_PLACE_MM = 0.01


def segment_case(case: Case, model: LoadedModel, *, name: Path) -> CaseResult:
    """Segment a case, or raise JobError. `name` is its path in the folder of results."""
    manifest = model.bundle.manifest
    files, unreadable = _read(case)
    candidates = _candidates(case, files, manifest)
    prediction, paths = model.predict(list(candidates.values())), list(candidates)
    inputs = {input_name: paths[at] for input_name, at in prediction.inputs.items()}
    source = paths[prediction.reference]
    is_enhanced = any(names[:1] == (CONTRAST_INPUT,) for names in case.files.values())
    no_contrast = None if is_enhanced else NO_CONTRAST
    findings, notes = findings_of(manifest, prediction, files[source].image, no_contrast)
    doubts = [doubt for path in inputs.values() for doubt in files[path].doubts]
    doubts += [SEVERAL_PATIENTS] if case.is_guessed and prediction.left_out else []
    held = holds.of_lacking_input("; ".join(unreadable)) + holds.of_doubts(
        (doubt.code, doubt.message) for doubt in dict.fromkeys([*doubts, *prediction.doubts])
    )
    unused = {
        path: "not used: its name says that it is none of the model's inputs"
        for path in files
        if path not in candidates and len(manifest.inputs) > 1
    } | {paths[at]: f"not used: {why}" for at, why in prediction.left_out.items()}
    uses = {path: f"used as {input_name}" for input_name, path in inputs.items()} | unused
    return CaseResult(
        state="held" if held else "segmented",
        reason=holds.described(held) or "",
        case=str(name),
        source=source,
        model=manifest.name,
        sources=list(case.files),
        inputs={input_name: str(path) for input_name, path in inputs.items()},
        series=[f"{path.name}: {use}" for path, use in uses.items() if len(manifest.inputs) > 1],
        unused=[f"{path.name}: {use}" for path, use in unused.items()],
        holds=held,
        notes=notes,
        findings=findings,
        image=files[source].image,
        write=partial(_write, findings, files[source], name),
    )


def _read(case: Case) -> tuple[dict[Path, ImageFile], list[str]]:
    """Return the files that can be read, and the reason for each that can't.

    Raises JobError if none can be read.
    """
    files, unreadable = {}, []
    for path in case.files:
        try:
            files[path] = read_file(path)
        except FileError as error:
            unreadable.append(f"{path.name} can't be read: {error}")
    if not files:
        raise JobError("; ".join(unreadable))
    return files, unreadable


def _candidates(
    case: Case, files: dict[Path, ImageFile], manifest: Manifest
) -> dict[Path, Candidate]:
    """What the model is offered: each file as the input that it is named as, or else as any."""
    wanted = series_names(manifest)
    if len(manifest.inputs) == 1 and len(case.files) > 1:
        return {next(iter(files)): Candidate(_stacked(case, files, wanted))}
    own = dict(zip(wanted, manifest.inputs, strict=True)) if len(manifest.inputs) > 1 else {}
    candidates = {}
    for path, file in files.items():
        if own and isinstance(file.image, Volume) and (count := len(file.image.voxels)) > 1:
            raise JobError(f"{path.name} holds {count} volumes; save each sequence as a 3D file")
        named = plain_if_only_t1(case.files[path], case.files.values())
        allowed = tuple(own[name] for name in named if name in own)
        if allowed or not (own and case.files[path]):
            candidates[path] = Candidate(
                file.image, allowed[:1] if manifest.needs_every_input else allowed
            )
    if not candidates:
        raise JobError(f"it is named as none of the model's inputs: {', '.join(own.values())}")
    return candidates


def _stacked(case: Case, files: dict[Path, ImageFile], channels: Sequence[str]) -> Volume:
    """The one input of a model, from a file for each of its channels."""
    if len(channels) == 1:
        raise JobError(f"the model takes one image, not {len(case.files)}")
    images = {name: file.image for path, file in files.items() for name in case.files[path][:1]}
    volumes = [image for name in channels if isinstance(image := images.get(name), Volume)]
    if len(volumes) < len(channels):
        raise JobError(f"the model needs a readable volume of each of: {', '.join(channels)}")
    first, ends = volumes[0], np.vstack([np.zeros(3), np.diag(volumes[0].voxels.shape[1:])])
    for other in (image for image in images.values() if isinstance(image, Volume)):
        apart = np.abs(other.points_at(ends) - first.points_at(ends)).max()
        if other.voxels.shape != first.voxels.shape or apart > SAME_PLACE_MM:
            raise JobError("the model needs its channels on one grid, and these are not")
    return first.holding(np.concatenate([volume.voxels for volume in volumes]))


def _write(findings: Sequence[Finding], file: ImageFile, name: Path, folder: Path) -> list[Output]:
    """Write the label files.

    A segment that has a picture to itself is white, so that it can be seen.
    """
    segments, masks = [each.segment for each in findings], [each.mask for each in findings]
    (folder / name.parent).mkdir(parents=True, exist_ok=True)
    outputs = []
    maps = label_maps(segments, masks, alone=255 if file.labels_suffix == ".png" else 1)
    for number, each in enumerate(maps, 1):
        label = re.sub(r"\W+", "-", next(iter(each.values))).strip("-").lower()
        part = f"_{number}_{label}" if len(each.values) < len(segments) else ""
        path = folder / name.with_name(f"{name.name}_mask{part}{file.labels_suffix}")
        file.write_labels(each.labels, path)
        outputs.append(Output(path, each.values))
    return outputs
