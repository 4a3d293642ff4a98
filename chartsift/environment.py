"""The environment variables that need checking. A bad one stops the start with a plain message."""

import os
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from tzlocal import get_localzone_name

from studies.refusal import Refusal


def _whole_number(name: str, *, default: int, least: int) -> int:
    with suppress(ValueError):
        if (number := int(os.environ.get(name) or default)) >= least:
            return number
    raise Refusal(f"{name} must be a whole number, {least} or more.")


def idle_minutes() -> int:
    return _whole_number("CHARTSIFT_IDLE_MINUTES", default=30, least=1)


def cores() -> int:
    """0 stands for all of them."""
    return _whole_number("CHARTSIFT_CORES", default=0, least=0)


def time_zone() -> str:
    if not (name := os.environ.get("CHARTSIFT_TIME_ZONE")):
        return get_localzone_name() or "UTC"
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        return ZoneInfo(name).key
    raise Refusal("CHARTSIFT_TIME_ZONE must name a time zone, such as America/Chicago.")


def public_url() -> str:
    """Spelled as a browser spells its Origin header, with which Django compares it."""
    if not (url := os.environ.get("CHARTSIFT_URL", "").strip().lower()):
        return ""
    with suppress(ValueError):  # from a port that is no number, or an unclosed bracket
        parts = urlsplit(url)
        usual_port = {"http": 80, "https": 443}.get(parts.scheme)
        origin = f"{parts.scheme}://{parts.netloc}"
        is_bare = url.rstrip("/") == origin and parts.username is None and " " not in url
        if usual_port and parts.hostname and parts.port != 0 and is_bare:
            return origin.removesuffix(f":{usual_port}")
    raise Refusal(
        "CHARTSIFT_URL must start with https:// or http:// and end with the host or its port, "
        "such as https://chartsift.example.org."
    )


def oidc_url() -> str:
    url = os.environ.get("CHARTSIFT_OIDC_URL", "").rstrip("/")
    parts = urlsplit(url)
    # TLS is what vouches for the provider's tokens.
    if url and parts.scheme != "https" and parts.hostname not in ("127.0.0.1", "localhost", "::1"):
        raise Refusal("CHARTSIFT_OIDC_URL must start with https://.")
    return url


def oidc_providers(url: str, provider_id: str) -> dict[str, Any]:
    if not url:
        return {}
    client_id = os.environ.get("CHARTSIFT_OIDC_CLIENT_ID")
    secret = os.environ.get("CHARTSIFT_OIDC_CLIENT_SECRET")
    if not (client_id and secret):
        raise Refusal("Set CHARTSIFT_OIDC_CLIENT_ID and CHARTSIFT_OIDC_CLIENT_SECRET as well.")
    # Without the prompt, one click would undo an idle sign-out at a shared computer.
    options = {"server_url": url, "oauth_pkce_enabled": True, "auth_params": {"prompt": "login"}}
    app = {"provider_id": provider_id, "client_id": client_id, "secret": secret}
    return {"openid_connect": {"APPS": [app | {"settings": options}]}}
