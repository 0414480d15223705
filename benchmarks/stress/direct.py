"""Print the seconds that a case spends in `landsift.api`, called with what its tool would send.

The second run is warm, as in a worker that has done such a job: its libraries and networks are
loaded, and no result is cached.
"""

import json
import os
import shutil
import time
from inspect import signature

from qgis.core import QgsApplication, QgsProcessingContext, QgsProcessingFeedback

from ...algorithms.provider import LandSiftProvider
from ...cache import clear_caches
from ...engine import messages, worker
from ...engine.jobs import Jobs


class DirectEngine:
    seconds = 0.0

    def jobs(self, *_):
        return Jobs(self._run)

    def _run(self, job, arguments, named):
        function, parser = worker._job(job)
        given = signature(function).bind(*arguments, **named).arguments
        plain = messages.decode(messages.encode_request(given))
        typed = {name: parser(name)(value) for name, value in plain.items()}
        start = time.perf_counter()
        result = function(**typed)
        self.seconds += time.perf_counter() - start
        return result


def main() -> None:
    (application := QgsApplication([], False)).initQgis()
    tool, values = json.loads(os.environ["LANDSIFT_CASE"])
    registry = application.processingRegistry()
    registry.addProvider(provider := LandSiftProvider(engine := DirectEngine()))
    algorithm = provider.algorithm(tool)
    algorithm.run(values, QgsProcessingContext(), QgsProcessingFeedback(), {}, False)
    cold = engine.seconds
    _forget_results()
    algorithm.run(values, QgsProcessingContext(), QgsProcessingFeedback(), {}, False)
    print(f"measured {cold:.1f} {engine.seconds - cold:.1f}", flush=True)
    os._exit(0)


def _forget_results() -> None:
    clear_caches()
    shutil.rmtree(output := os.environ["LANDSIFT_STRESS_OUTPUT"])
    shutil.copytree(os.environ["LANDSIFT_STRESS_START"], output)
    os.sync()


if __name__ == "__main__":
    main()
