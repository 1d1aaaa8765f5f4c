"""Tiny nnU-Nets, planned, trained and run by nnU-Net's own code in this process."""

import json
import multiprocessing
import sys
from multiprocessing.pool import ThreadPool
from types import SimpleNamespace

import numpy as np
import SimpleITK as sitk
import torch

NAME = "Dataset501_Blobs"


class NnUNets:
    """nnU-Net's three folders, for one data set. Its pools of processes become pools of threads."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.monkeypatch, self.raw = folder, monkeypatch, folder / "raw" / NAME
        for part in ("imagesTr", "labelsTr"):
            (self.raw / part).mkdir(parents=True)
        for root in ("raw", "preprocessed", "results"):
            monkeypatch.setenv(f"nnUNet_{root}", str(folder / root))
        monkeypatch.setenv("nnUNet_n_proc_DA", "1")
        monkeypatch.setattr(multiprocessing, "cpu_count", lambda: 1)
        threads = SimpleNamespace(Pool=lambda *_, **__: ThreadPool(1))
        monkeypatch.setattr(multiprocessing, "get_context", lambda _: threads)
        monkeypatch.setattr("nnunetv2.utilities.utils.Pool", threads.Pool)

    def describe(self, channels, labels, ending=".nii.gz", **more):
        count = len(list((self.raw / "labelsTr").iterdir()))
        self.dataset = {
            "channel_names": dict(enumerate(channels)),
            "labels": {"background": 0} | labels,
            "numTraining": count,
            "file_ending": ending,
        } | more
        (self.raw / "dataset.json").write_text(json.dumps(self.dataset))

    def train(self, configuration, *, steps=0, folds=(0,), mirror_axes=None):
        """The trainer's folder. With no steps the weights are random, and so mark much of all."""
        from nnunetv2.experiment_planning import plan_and_preprocess_api as api
        from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer

        fingerprint = api.DatasetFingerprintExtractor(501, num_processes=1)
        fingerprint.num_foreground_voxels_for_intensitystats = 10_000
        fingerprint.run()
        plans, _ = api.plan_experiment_dataset(501)
        self.monkeypatch.setenv("nnUNet_n_proc_DA", "0")  # which the planner can't take
        options = plans["configurations"][configuration]["architecture"]["arch_kwargs"]
        options["features_per_stage"] = [6] * options["n_stages"]
        api.preprocess_dataset(501, configurations=[configuration], num_processes=[1])
        for fold in folds:
            torch.manual_seed(len(str(fold)) + (fold == 1))
            np.random.seed(0)
            settings = plans | {"continue_training": False}
            dataset = json.loads(json.dumps(self.dataset))
            trainer = nnUNetTrainer(settings, configuration, fold, dataset, torch.device("cpu"))
            trainer.num_epochs, trainer.num_iterations_per_epoch = 1, steps
            trainer.num_val_iterations_per_epoch, trainer.initial_lr = 1, 0.03
            if steps:
                trainer.run_training()
                trainer.perform_actual_validation()
            else:
                trainer.initialize()
                trainer.inference_allowed_mirroring_axes = mirror_axes
                trainer.save_checkpoint(f"{trainer.output_folder}/checkpoint_final.pth")
        self.configuration, self.folds = configuration, folds
        self.model = self.folder / "results" / NAME / f"nnUNetTrainer__nnUNetPlans__{configuration}"
        for name, content in (("plans", plans), ("dataset", self.dataset)):
            (self.model / f"{name}.json").write_text(json.dumps(content))
        return self.model

    def predict(self, folder):
        """What ``nnUNetv2_predict`` writes for the one case in a folder."""
        from nnunetv2.inference.predict_from_raw_data import predict_entry_point

        out = self.folder / "predicted"
        command = f"nnUNetv2_predict -d 501 -c {self.configuration} -device cpu -npp 0 -nps 0"
        arguments = [*command.split(), "-i", folder, "-o", out, "-f", *self.folds]
        self.monkeypatch.setattr(sys, "argv", list(map(str, arguments)))
        predict_entry_point()
        (path,) = out.glob(f"*{self.dataset['file_ending']}")
        return sitk.ReadImage(path)

    def forget_the_data(self):
        """As on a machine that has only the trained folder."""
        for root in ("raw", "preprocessed", "results"):
            self.monkeypatch.delenv(f"nnUNet_{root}")


def write_volume(path, geometry, values, orientation):
    """Values at the points of a geometry, stored with their axes in this orientation."""
    image = sitk.GetImageFromArray(values)
    along, down = np.array(geometry.axes, float)
    image.SetDirection(np.column_stack([along, down, np.cross(along, down)]).ravel().tolist())
    image.SetSpacing([*geometry.spacing[::-1], geometry.heights[1] - geometry.heights[0]])
    image.SetOrigin(geometry.origins[0].tolist())
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(sitk.DICOMOrient(image, orientation), path)


def values_at(image, points):
    """An ITK image's values at (..., 3) points in LPS, each of which is the centre of a voxel."""
    steps = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    indices = np.rint((points - image.GetOrigin()) @ np.linalg.inv(steps).T).astype(int)
    return sitk.GetArrayFromImage(image)[tuple(np.moveaxis(indices, -1, 0)[::-1])]
