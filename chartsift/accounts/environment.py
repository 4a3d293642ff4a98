"""The environment variables for sign-in. A bad one stops the start with a plain message."""

import os
from typing import Any
from urllib.parse import urlsplit

from studies.refusal import Refusal


def idle_minutes() -> int:
    minutes = os.environ.get("CHARTSIFT_IDLE_MINUTES") or "30"
    if not (minutes.isdecimal() and int(minutes)):
        raise Refusal("CHARTSIFT_IDLE_MINUTES must be a whole number, 1 or more.")
    return int(minutes)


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
