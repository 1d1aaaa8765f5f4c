"""Medical Segmentation Decathlon and nnU-Net: ``dataset.json``, ``imagesTr/``, ``labelsTr/``."""

import json
import re
from pathlib import Path

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from segmentation.bundle import first_problem
from training.data.dataset import Dataset
from training.data.folders import paired_cases
from training.errors import TrainingError
from training.recipe import Settings

MODALITIES = {"CT": r"CTA?(\b|_)", "PT": r"PET|SUV", "MR": r"MR|T1|T2|FLAIR|ADC|DWI"}


class Description(BaseModel):
    """What we use of ``dataset.json``."""

    channels: dict[int, str] = Field(validation_alias=AliasChoices("channel_names", "modality"))
    labels: dict[str, int | list[int] | str]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for _, name in sorted(self.channels.items()))

    @property
    def modalities(self) -> tuple[str, ...]:
        """The DICOM modalities that the channels' names point to."""
        return tuple(
            modality
            for modality, pattern in MODALITIES.items()
            if any(re.match(pattern, name, re.IGNORECASE) for name in self.names)
        )

    def segments(self) -> list[Settings]:
        """The Decathlon maps values to names; nnU-Net maps names to a value or a region."""
        by_value = all(key.isdigit() for key in self.labels)
        pairs = [(str(v), key) if by_value else (key, v) for key, v in self.labels.items()]
        regions = {name: v if isinstance(v, list) else [int(v)] for name, v in pairs}
        if "ignore" in regions:
            raise ValueError("partly labelled images (the label 'ignore') are not supported")
        return [
            {"label": name, "values": values} for name, values in regions.items() if any(values)
        ]


def read_decathlon(folder: Path, name: str, *, testing: bool) -> Dataset:
    """The ``Tr`` folders, or when ``testing`` the ``Ts`` ones if they have labels."""
    path = folder / "dataset.json"
    try:
        description = Description.model_validate(json.loads(path.read_bytes()))
        segments = description.segments()
    except ValidationError as error:
        raise TrainingError(f"{path}: {first_problem(error)}") from error
    except ValueError as error:
        raise TrainingError(f"{path}: {error}") from error
    part = "Ts" if testing and (folder / "labelsTs").is_dir() else "Tr"
    cases = paired_cases(folder / f"images{part}", folder / f"labels{part}")
    return Dataset(name, cases, description.names, segments, description.modalities)
