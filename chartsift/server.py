"""The web server, with a worker of its own where there is no Redis."""

import gc
import ipaddress
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from typing import Any

import click
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver
from waitress.channel import HTTPChannel
from waitress.server import create_server

from chartsift.spooling import RequestParser
from studies.importing.limits import MAX_UPLOAD_BYTES
from studies.links import public_address
from studies.refusal import Refusal

THREADS = 8


def _sockets(server: Any) -> list[tuple[str, int]]:
    """A name such as localhost can give several, and waitress then another kind of server."""
    several = getattr(server, "effective_listen", None)
    found = several or [(server.effective_host, server.effective_port)]
    return [(f"[{host}]" if ":" in host else host, int(port)) for host, port in found]


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _keep_a_worker() -> None:
    """The worker ends when its input closes, so it cannot outlive even a killed server."""
    command = [sys.executable, "-P", "-m", "chartsift", "worker", "--until-input-closes"]
    while True:
        with subprocess.Popen(command, stdin=subprocess.PIPE) as worker:
            worker.wait()
        time.sleep(2)


def _warm_up() -> None:
    """The libraries load before the first page, and no collection of garbage walks them again."""
    get_resolver().url_patterns  # noqa: B018
    gc.freeze()
    gc.set_threshold(50_000)  # a large study's page makes a million small objects


def serve(host: str, port: int, *, plain_http: bool, ready: Callable[[str], None]) -> None:
    if not (_is_loopback(host) or settings.BEHIND_TLS or plain_http):
        raise Refusal(
            "Beyond this computer, notes would cross the network unencrypted. Put a TLS proxy in "
            "front and set CHARTSIFT_URL to its https:// address, or pass --allow-plain-http."
        )
    tempfile.tempdir = str(settings.SCRATCH)  # waitress spools large bodies to disk
    HTTPChannel.parser_class = RequestParser
    try:
        server = create_server(
            get_wsgi_application(),
            host=host,
            port=port,
            threads=THREADS,
            ident="chartsift",
            url_scheme="https" if settings.BEHIND_TLS else "http",
            max_request_body_size=MAX_UPLOAD_BYTES,
            recv_bytes=2**18,
            connection_limit=500,
            channel_timeout=600,
        )
    except OSError as error:
        raise Refusal(
            f"Cannot listen on port {port} ({error.strerror}). Choose another with --port."
        ) from None
    if not settings.REDIS_URL:
        threading.Thread(target=_keep_a_worker, daemon=True).start()
    _warm_up()
    sockets = _sockets(server)
    address = public_address(port=sockets[0][1])
    if (listening := [f"http://{name}:{number}" for name, number in sockets]) != [address]:
        click.echo(f"Listening on {' and '.join(listening)}")
    ready(address)
    server.run()
