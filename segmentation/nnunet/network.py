"""Build the network that an nnU-Net's plans describe, running no code but that of its packages."""

import re
from importlib import import_module
from pathlib import Path

import nnunetv2
from nnunetv2.utilities.find_class_by_name import recursive_find_python_class
from nnunetv2.utilities.get_network_from_plans import get_network_from_plans
from nnunetv2.utilities.plans_handling.plans_handler import ConfigurationManager, PlansManager
from torch import nn

from segmentation.nnunet.settings import NnUNetRuntime

PACKAGE = Path(nnunetv2.__path__[0])
# Plans name classes by their import paths, which nnU-Net would import and call whatever they are.
NETWORK = re.compile(r"dynamic_network_architectures\.architectures\.[a-z]\w*\.[A-Z]\w*")
LAYER = re.compile(r"torch\.nn\.(modules\.[a-z]\w*\.)?[A-Z]\w*")


def new_network(runtime: NnUNetRuntime, plans: PlansManager, channels: int) -> nn.Module:
    """Build the network with random weights.

    Raises ValueError if it is not one of nnU-Net's own.
    """
    configuration = plans.get_configuration(runtime.configuration)
    name, options = configuration.network_arch_class_name, configuration.network_arch_init_kwargs
    imported = configuration.network_arch_init_kwargs_req_import
    foreign = [
        options[key] for key in imported if options[key] and not LAYER.fullmatch(options[key])
    ]
    if foreign or not NETWORK.fullmatch(name):
        raise ValueError(f"{[*foreign, name][0]} is not one of nnU-Net's or torch's own classes")
    heads = plans.get_label_manager(runtime.dataset).num_segmentation_heads
    source = trainer_source(runtime.trainer)
    if (
        source
        and source.stem != "nnUNetTrainer"
        and "def build_network" in source.read_text("utf-8")
    ):
        module = ".".join(source.relative_to(PACKAGE.parent).with_suffix("").parts)
        trainer = getattr(import_module(module), runtime.trainer)
        return trainer.build_network_architecture(plans, configuration, channels, heads, False)
    return get_network_from_plans(name, options, imported, channels, heads, False, False)


def must_be_known(configuration: ConfigurationManager) -> None:
    """Raise ValueError if the plans name a step that nnU-Net would only miss at the first image."""
    named = configuration.configuration
    resamplers = [named[f"resampling_fn_{of}"] for of in ("data", "seg", "probabilities")]
    steps = {
        "preprocessing.preprocessors": [configuration.preprocessor_name],
        "preprocessing.normalization": configuration.normalization_schemes,
        "preprocessing.resampling": resamplers,
    }
    for package, names in steps.items():
        folder = str(PACKAGE.joinpath(*package.split(".")))
        for name in set(names):
            if not recursive_find_python_class(folder, name, f"nnunetv2.{package}"):
                raise ValueError(f"{name} is not in the nnU-Net that is installed")


def trainer_source(name: str) -> Path | None:
    """The file in which nnU-Net defines this trainer.

    nnU-Net's own search imports every trainer, and with them torchvision and much else.
    """
    files = sorted((PACKAGE / "training" / "nnUNetTrainer").rglob("*.py"))
    return next((path for path in files if f"\nclass {name}(" in path.read_text("utf-8")), None)
