"""A worker process, as `serve` and `worker` start it: Celery's solo pool on the node's queues."""

import gc
import logging

from celery.signals import setup_logging

from dicom_node import logs
from dicom_node.process.children import settings_from_parent
from dicom_node.spool.folder import Spool
from dicom_node.worker.queue import TASK, Task, celery_app, queue_name
from dicom_node.worker.settings import WorkerSettings, worker_name
from segmentation.bundle import BundleError, find_bundle

log = logging.getLogger("dicom_node.worker")


def main() -> None:
    settings = WorkerSettings.model_validate_json(settings_from_parent())
    logs.configure()

    # torch takes seconds to import: by now this process already follows its parent.
    from dicom_node.job import LoadedModel
    from dicom_node.worker.attempt import work

    spool = Spool(settings.data_dir)
    models, bundles = {}, []
    for path in settings.bundles.values():
        try:
            bundles.append(bundle := find_bundle(path))
            models[bundle.digest] = LoadedModel(bundle)
        except BundleError as error:  # its jobs are refused, and wait for a worker that has it
            log.error("a model does not load: %s", error)
    if not bundles:
        raise SystemExit(1)

    gc.freeze()  # or each full collection walks all of torch, in the middle of a job

    app = celery_app(settings.data_dir, settings.broker)

    @app.task(name=TASK)
    def segment(message: str) -> None:
        task = Task.model_validate_json(message)
        work(task, root=spool.root, models=models, seconds=settings.job_seconds)

    setup_logging.connect(lambda **_: None, weak=False)  # keeps Celery from setting up its own
    names = sorted({model.bundle.manifest.name for model in models.values()})
    log.info("worker %s is ready for %s", worker_name(), ", ".join(names))
    app.Worker(
        pool="solo",  # torch hangs in a forked child
        concurrency=1,
        queues=sorted({queue_name(spool, bundle) for bundle in bundles}),
        hostname=worker_name(),
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    ).start()


if __name__ == "__main__":
    main()
