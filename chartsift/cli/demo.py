import os
import shutil
import socket

import click

from chartsift.home import DEMO, home_path
from chartsift.startup import start


def _free_port(preferred: int) -> int:
    try:
        socket.create_server(("127.0.0.1", preferred)).close()
    except OSError:
        return 0
    return preferred


@click.command("demo")
@click.option("--port", type=click.IntRange(0, 65535), help="Default: 8000, or any that is free.")
@click.option("--reset", is_flag=True, help="Throw away what was done in the demo so far.")
def demo_command(port: int | None, reset: bool) -> None:
    """Run a synthetic study. It has its own database and accounts, apart from real studies."""
    home = home_path() / DEMO
    home.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    built = home / "built"
    if reset or not built.exists():
        shutil.rmtree(home, ignore_errors=True)
    own = ("URL", "SECRET_KEY", "REQUIRE_TOTP", "OIDC_URL")
    for name in ("DATABASE_URL", "REDIS_URL", *(f"CHARTSIFT_{each}" for each in own)):
        os.environ.pop(name, None)
    os.environ["CHARTSIFT_HOME"] = str(home)
    start()
    from chartsift.demo.build import build_demo, sign_ins
    from chartsift.server import serve

    if not built.exists():
        click.echo("Building a synthetic study...")
        build_demo(home)
        built.touch()

    def ready(address: str) -> None:
        click.echo(f"\nThe demo is running at {address}/ (stop it with Ctrl+C)\n")
        click.echo(f"  {'Sign in as':<14}Password")
        for name, password in sign_ins().items():
            click.echo(f"  {name:<14}{password}")
        click.echo("\nIts patients and notes are synthetic, and its review so far is simulated.")

    serve("127.0.0.1", _free_port(8000) if port is None else port, plain_http=False, ready=ready)
