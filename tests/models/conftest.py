import dask
import pytest

from landsift.devtools.services import DaskCluster, make_certificate


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    certificate, key = map(str, make_certificate(tmp_path_factory.mktemp("tls")))
    files = {"CA_FILE": certificate}
    for role in ("SCHEDULER", "WORKER", "CLIENT"):
        files |= {f"{role}__CERT": certificate, f"{role}__KEY": key}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in files.items():
            patch.setenv(f"DASK_DISTRIBUTED__COMM__TLS__{name}", value)
        dask.config.refresh()
        yield
    dask.config.refresh()


@pytest.fixture(scope="module")
def cluster(tls, tmp_path_factory):
    with DaskCluster(tmp_path_factory.mktemp("dask"), "tls") as running:
        running.start_scheduler()
        running.start_worker()
        yield running
