"""What befalls a Dask cluster while a job runs on it."""

from landsift.devtools.services import kill


def late_start_and_lost_worker(cluster, until):
    """Return a progress function that starts `cluster` once it is awaited.

    It replaces the worker once, when the job is between a tenth and `until` done.
    """

    def progress(fraction, note=""):
        if note.startswith("Waiting for the scheduler"):
            cluster.start_scheduler()
        elif "waiting for workers" in note and not cluster.workers:
            cluster.start_worker()
        elif 0.1 < fraction < until and len(cluster.workers) == 1:
            kill(cluster.workers[0])
            cluster.start_worker()

    return progress
