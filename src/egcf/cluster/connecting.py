"""Starting a Ray that keeps to this machine, or joining a cluster; and the workers that it has room for."""

import logging
import os
import secrets
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import ray
import ray.data
from ray._private import accelerators, node, ray_constants
from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]

from egcf.errors import SettingError
from egcf.threads import thread_limit, threads

_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
_STORE_BYTES = 256 << 20


@dataclass(frozen=True)
class Crew:
    """So many `workers`, each with so many `threads`."""

    workers: int
    threads: int

    @property
    def environment(self) -> dict[str, Any]:
        return {"env_vars": thread_limit(self.threads)}


@contextmanager
def connected(workers: int | None, address: str | None) -> Iterator[Crew]:
    """A Ray that the program has already joined is used as it is, and left running."""
    with ExitStack() as stack:
        # Ray Train looks for news from its workers every two seconds, and a checkpoint waits for that.
        stack.enter_context(patch.dict(os.environ, RAY_TRAIN_HEALTH_CHECK_INTERVAL_S="0.5"))
        if not ray.is_initialized():
            stack.enter_context(_joined(address) if address else _local(workers or 1))
        context = ray.data.DataContext.get_current()
        stack.enter_context(patch.object(context, "enable_progress_bars", False))
        stack.enter_context(patch.object(context, "execution_options", ray.data.ExecutionOptions(preserve_order=True)))
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        yield _crew(workers)


@contextmanager
def kept_to_this_machine() -> Iterator[dict[str, Any]]:
    """Nodes that start in this block, with the arguments that it yields, listen on loopback and contact nothing.

    Ray has options for only some of that. Its dashboard's process asks the clouds' metadata addresses where it is
    running, even with the dashboard and the usage reports turned off, so that process is not started.
    """
    settings = {"RAY_USAGE_STATS_ENABLED": "0", ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}
    settings["RAY_worker_niceness"] = "0"  # At Ray's low priority, any other program would all but stop the fit.
    with (
        patch.dict(os.environ, settings),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        patch.object(node.Node, "start_api_server"),
    ):
        absent = dict.fromkeys(set(accelerators.get_all_accelerator_resource_names()) - {"GPU"}, 0)
        yield {"include_dashboard": False, "num_gpus": 0, "resources": absent, "object_store_memory": _STORE_BYTES}


@contextmanager
def _local(workers: int) -> Iterator[None]:
    short = os.environ.get("RAY_TMPDIR", "/tmp" if os.name == "posix" else None)  # A socket's path has 103 bytes.
    with (
        tempfile.TemporaryDirectory(prefix="ray", dir=short, ignore_cleanup_errors=True) as folder,
        kept_to_this_machine() as options,
        _with_a_token(),
    ):
        ray.init("local", num_cpus=max(threads(), workers), _temp_dir=folder, **options, **_QUIET)
        try:
            yield
        finally:
            ray.shutdown()


@contextmanager
def _with_a_token() -> Iterator[None]:
    """Without one, any other user of the machine could have Ray run their code as ours."""

    def read_environment() -> None:
        Config.initialize("")
        AuthenticationTokenLoader.instance().reset_cache()

    try:
        with patch.dict(os.environ, RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex()):
            read_environment()
            yield
    finally:
        read_environment()


@contextmanager
def _joined(address: str) -> Iterator[None]:
    host, _, port = address.rpartition(":")
    if address != "auto" and ("://" in address or not (host and port.isdigit())):
        raise SettingError("--cluster takes the HOST:PORT that `ray start --head` printed, or auto.")
    try:
        if address != "auto":  # Ray would keep trying for minutes.
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address, **_QUIET)
    except (OSError, OverflowError, ray.exceptions.RayError) as error:
        raise SettingError(f"Cannot join the cluster at {address}: {error}. Run this on one of its nodes.") from error
    try:
        yield
    finally:
        ray.shutdown()


def _crew(workers: int | None) -> Crew:
    """By default one worker a node. Each has as many threads as still lets all of them find a place."""
    cpus = [count for each in ray.nodes() if each["Alive"] and (count := int(each["Resources"].get("CPU", 0)))]
    workers = workers or max(len(cpus), 1)
    for size in range(max(cpus, default=0), 0, -1):
        if sum(count // size for count in cpus) >= workers:
            if (free := ray.available_resources().get("CPU", 0)) < workers * size:
                logging.getLogger("egcf").warning(f"The workers need {workers * size} CPUs, and {free:g} are free now.")
            return Crew(workers, size)
    raise SettingError(f"The cluster has {sum(cpus)} CPUs, too few for {workers} workers. Lower --workers.")
