"""The listening socket and the worker processes."""

import os
import socket
import tempfile
from functools import partial
from pathlib import Path

from uvicorn import Config, Server
from uvicorn.supervisors import Multiprocess

from egcf.errors import SettingError
from egcf.server.app import create_app
from egcf.server.guard import Keys, is_loopback
from egcf.server.live import Files, Live
from egcf.writing import say


def serve(files: Files, host: str, port: int, workers: int) -> None:
    keys = Keys.from_environment()
    if not keys.full and not is_loopback(host):
        raise SettingError(
            f"On {host or 'every address'}, other machines could read and erase reviews. "
            "Set EGCF_API_KEY to a long random key, or leave out --host."
        )
    # The access log is off because paths hold ids.
    configure = partial(Config, access_log=False, log_level="warning", server_header=False, ws="none")
    with _listening(host, port) as listener:
        if workers == 1:
            app = create_app(files, keys)
            _announce(files.model, host, listener)
            Server(configure(app)).run([listener])
            return
        Live(files)  # A bad file is reported once, here, and not by every worker.
        with tempfile.TemporaryDirectory(prefix="egcf-metrics-") as folder:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
            _announce(files.model, host, listener)
            app_of_worker = partial(create_app, files, keys)
            config = configure(app_of_worker, factory=True, workers=workers, timeout_worker_healthcheck=60)
            Multiprocess(config, [listener]).run()


def _listening(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise SettingError(f"Cannot listen on {host}: {error.strerror}. Choose another --port or --host.") from error


def _announce(model: Path, host: str, listener: socket.socket) -> None:
    say(f"Serving {model} at http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
