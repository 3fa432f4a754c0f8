"""An S3 server and a Ray instance that stay on loopback, for tests and benchmarks."""

import contextlib
import logging
import os
import subprocess
import sys
import tempfile
from unittest import mock

from object_store import NO_CLOUD

_SERVE_S3 = """
import functools, logging, sys
from moto.s3.models import FakeKey
from moto.server import ThreadedMotoServer

# moto reads a whole object from its disk for each range of it. Kept in memory, a range costs its size, as on S3.
stored, kept = FakeKey.value, functools.lru_cache(16)(FakeKey.value.fget)
FakeKey.value = property(kept, lambda key, value: (stored.fset(key, value), kept.cache_clear()))

logging.getLogger("werkzeug").setLevel(logging.ERROR)
server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
server.start()
print(server.get_host_and_port()[1], flush=True)
sys.stdin.read()
"""


def s3_options(port):
    client = {"region_name": "us-east-1"}
    return {"endpoint_url": f"http://127.0.0.1:{port}", "key": "dummy", "secret": "dummy", "client_kwargs": client}


@contextlib.contextmanager
def local_s3():
    """Gives the port of moto's server, which ends when its input does."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with mock.patch.dict(os.environ, NO_CLOUD), subprocess.Popen([sys.executable, "-c", _SERVE_S3], **pipes) as server:
        try:
            yield int(server.stdout.readline())
        finally:
            server.kill()


@contextlib.contextmanager
def local_ray(cpus):
    settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with mock.patch.dict(os.environ, NO_CLOUD | settings), tempfile.TemporaryDirectory(prefix="ray") as folder:
        import ray
        import ray.data

        with (
            # Without this, Ray trades 127.0.0.1 for the machine's outer address.
            mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
            # That server asks cloud metadata addresses where it runs, even with no dashboard and no usage statistics.
            mock.patch("ray._private.node.Node.start_api_server"),
        ):
            ray.init(
                address="local",
                num_cpus=cpus,
                num_gpus=0,
                resources={"TPU": 0},
                include_dashboard=False,
                object_store_memory=512 << 20,
                log_to_driver=False,
                _node_ip_address="127.0.0.1",
                _temp_dir=folder,
            )
            try:
                ray.data.DataContext.get_current().enable_progress_bars = False
                logging.getLogger("ray.data").setLevel(logging.CRITICAL)
                yield
            finally:
                ray.shutdown()
