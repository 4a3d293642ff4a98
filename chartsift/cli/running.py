import os
import sys
import threading

import click
from django.conf import settings
from django.urls import reverse

from studies.first_admin import first_admin_key, needs_first_admin


@click.command("serve")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=settings.DEFAULT_PORT, show_default=True
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--allow-plain-http", is_flag=True, help="Listen beyond this computer without TLS.")
def serve_command(port: int, host: str, allow_plain_http: bool) -> None:
    """Run the server. Without REDIS_URL, it starts a worker of its own."""
    from chartsift.server import serve

    def ready(address: str) -> None:
        click.echo(f"Chartsift is running at {address}/ (stop it with Ctrl+C)")
        if needs_first_admin():
            link = address + reverse("first-admin", args=[first_admin_key()])
            click.echo(f"Create the first admin account at {link}")

    serve(host, port, plain_http=allow_plain_http, ready=ready)


@click.command("worker")
@click.option("--until-input-closes", is_flag=True, hidden=True)
@click.option("--check", is_flag=True, help="Only check that the database and Redis answer.")
def worker_command(until_input_closes: bool, check: bool) -> None:
    """Run imports, screening and other jobs. Start as many as you like."""
    from chartsift.worker import check_broker, work

    def end_with_input() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(0)  # a job that is cut off resumes at the next start

    if check:
        return check_broker()
    if until_input_closes:
        threading.Thread(target=end_with_input, daemon=True).start()
    return work()
