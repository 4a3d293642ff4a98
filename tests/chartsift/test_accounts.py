import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest
import requests
from allauth.mfa.models import Authenticator
from allauth.mfa.totp.internal.auth import format_hotp_value, hotp_value
from click.testing import CliRunner
from django.core.cache import cache
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from chartsift.accounts import environment
from chartsift.cli.setup import user_command
from studies import team
from studies.models import AuditEntry, User
from studies.refusal import Refusal
from tests.provider import running_provider

PASSWORD = "a long enough phrase"
NEW_PASSWORD = {"new_password1": "another long phrase", "new_password2": "another long phrase"}
REVIEW = "/api/v1/studies/trial/outcomes/goc/"


@pytest.fixture(autouse=True)
def no_wrong_tries_yet():
    cache.clear()


@pytest.fixture
def ann(trial):
    user = team.add_member(study=trial.study, name="ann", role="coordinator", by=None)
    user.set_password(PASSWORD)
    user.save()
    return user


@pytest.fixture
def wait(monkeypatch):
    """Moves the clock on. The shared fixture of this name cannot draw pages."""

    def move_on(**span):
        later = timezone.now() + timedelta(**span)
        monkeypatch.setattr(timezone, "now", lambda: later)
        monkeypatch.setattr(time, "time", later.timestamp)

    return move_on


def sign_in(client, name="ann", password=PASSWORD, **more):
    return client.post("/sign-in/", {"username": name, "password": password} | more)


def who(client):
    page = client.get("/account/")
    return page.context["user"].username if page.status_code == 200 else None


def logged(prefix="sign"):
    entries = AuditEntry.objects.filter(action__startswith=prefix).order_by("pk")
    return list(entries.values_list("action", "user__username"))


def code_for(secret, steps_ahead=0):
    return format_hotp_value(hotp_value(secret, int(time.time()) // 30 + steps_ahead))


def next_code(secret):
    """Later than the one that set-up spent, and valid on either side of a step's end."""
    return code_for(secret, steps_ahead=1)


def set_up_totp(client):
    secret = client.get("/account/two-step/").context["form"].secret
    page = client.post("/account/two-step/", {"code": code_for(secret)}, follow=True)
    return secret, page.context["unused_codes"]


def with_code(code):
    sign_in(client := Client())
    assert who(client) is None
    client.post("/sign-in/code/", {"code": code})
    return client


def test_signing_in_and_out_is_logged_without_names_that_are_no_account(ann, client):
    assert "do not match" in sign_in(client, "typed-in-error").text
    sign_in(client, "Ann", "wrong")
    assert sign_in(client, next="/tokens/").url == "/tokens/"
    client.post("/sign-out/")
    failures = [("sign_in.failed", None), ("sign_in.failed", "ann")]
    assert logged() == [*failures, ("signed_in", "ann"), ("signed_out", "ann")]
    assert "typed-in-error" not in str(list(AuditEntry.objects.values()))


def test_an_inactive_account_cannot_sign_in(ann, client):
    User.objects.update(is_active=False)
    assert "do not match" in sign_in(client).text


def test_wrong_passwords_pause_one_account_and_not_its_address(ann, client, wait):
    for number in range(35):
        sign_in(client, f"colleague{number}", "wrong")
    assert sign_in(Client()).status_code == 302
    for spelling in ("ann", "ANN", " Ann", "ａnn", "aNn"):
        sign_in(client, spelling, "wrong")
    assert "Too many wrong tries" in sign_in(Client(REMOTE_ADDR="192.0.2.1")).text
    wait(seconds=301)
    assert sign_in(client).status_code == 302


def test_only_one_thread_can_claim_a_key_and_a_flood_evicts_none():
    with ThreadPoolExecutor(8) as threads:
        claims = threads.map(lambda number: cache.add(f"key{number // 8}", 1), range(8 * 20))
        assert sum(claims) == 20
    for number in range(310):
        cache.set(f"flood{number}", 1)
    assert all(cache.get(f"key{number}") for number in range(20))


def test_each_code_signs_in_once_and_secrets_are_encrypted(ann, client):
    sign_in(client)
    secret, recovery = set_up_totp(client)
    stored = str(list(Authenticator.objects.values()))
    assert secret not in stored
    assert not re.search("[0-9a-f]{80}", stored)
    for code in (next_code(secret), recovery[0]):
        assert [who(with_code(code)), who(with_code(code))] == ["ann", None]
    assert logged("sign_in.failed") == [("sign_in.failed", "ann")] * 2


def test_the_code_typed_at_set_up_is_spent(ann, client):
    sign_in(client)
    code = code_for(client.get("/account/two-step/").context["form"].secret)
    assert client.post("/account/two-step/", {"code": f" {code} "}).url == "/account/codes/"
    assert who(with_code(code)) is None


@pytest.mark.parametrize("required", [False, True])
def test_turning_totp_off_is_offered_only_where_it_works(ann, client, settings, required):
    settings.REQUIRE_TOTP = required
    sign_in(client)
    set_up_totp(client)
    offered = "Turn it off" in client.get("/account/").text
    client.post("/account/two-step/off/")
    assert (offered, Authenticator.objects.exists()) == (not required, required)


def test_codes_cannot_be_guessed_at_length(ann, client):
    sign_in(client)
    secret, _ = set_up_totp(client)
    for _ in range(5):
        with_code("wrong")
    assert who(with_code(next_code(secret))) is None


def test_a_form_without_a_code_signs_nobody_in(ann, client):
    sign_in(client)
    set_up_totp(client)
    sign_in(client)
    assert client.post("/sign-in/code/").status_code < 500
    assert who(client) is None


def test_a_password_link_does_not_get_round_the_code(ann, client):
    sign_in(client)
    secret, _ = set_up_totp(client)
    ann.refresh_from_db()
    form = (other := Client()).get(team.password_link(study=None, user=ann, by=None)).url
    assert other.post(form, NEW_PASSWORD).url == "/sign-in/code/"
    assert who(other) is None
    other.post("/sign-in/code/", {"code": next_code(secret)})
    assert who(other) == "ann"


def test_an_unattended_browser_shows_no_recovery_codes(ann, client, wait):
    sign_in(client)
    _, recovery = set_up_totp(client)
    wait(minutes=6)
    confirm = client.get("/account/codes/").url
    assert recovery[0] not in client.post(confirm, {"password": "wrong"}, follow=True).text
    assert recovery[0] in client.post(confirm, {"password": PASSWORD}, follow=True).text


def test_a_changed_secret_key_is_explained(ann, client, settings):
    sign_in(client)
    secret, _ = set_up_totp(client)
    settings.SECRET_KEY = "another key"
    sign_in(client := Client())
    assert "key has changed" in client.post("/sign-in/code/", {"code": next_code(secret)}).text


def test_required_totp_comes_before_pages_and_api_calls_but_not_tokens(
    trial, ann, client, settings, django_capture_on_commit_callbacks
):
    settings.REQUIRE_TOTP = True
    sign_in(client)
    sign_in(other := Client())
    assert client.get("/studies/trial/").url == "/account/two-step/"
    assert client.get("/api/v1/studies/").status_code == 401
    assert trial.member("bob").api.get("/api/v1/studies/").status_code == 200
    with django_capture_on_commit_callbacks(execute=True):
        set_up_totp(client)
    assert client.get("/api/v1/studies/").status_code == 200
    assert who(other) is None
    assert "requires two-step" in client.post("/account/two-step/off/").text
    assert Authenticator.objects.count() == 2


def test_resetting_totp_signs_out_and_is_logged(ann, client):
    sign_in(client)
    set_up_totp(client)
    assert CliRunner().invoke(user_command, ["reset-totp", "ANN"]).exit_code == 0
    assert who(client) is None
    sign_in(client)
    assert who(client) == "ann"
    assert logged("totp.reset") == [("totp.reset", None)]


def test_polling_does_not_keep_a_session_alive(trial, ann, client, wait):
    trial.start(("p", 1, "hospice"))
    sign_in(client)
    wait(minutes=29)
    for panel in ("jobs/", "outcomes/goc/dashboard/"):
        client.get(f"/studies/trial/{panel}", headers={"HX-Request": "true"})
    report = {"sitting": "a" * 32, "seconds": 1, "activity": "review"}
    assert client.post(REVIEW + "time/", report, "application/json").status_code == 200
    assert client.post(REVIEW + "next/").status_code == 200
    wait(minutes=2)
    assert client.post(REVIEW + "next/").status_code == 401
    assert AuditEntry.objects.get(action="signed_out").details == {"idle": True}


def test_pages_and_verdicts_keep_a_session_alive_with_few_writes(trial, ann, client, wait):
    trial.start(*[(patient, 1, f"hospice {patient}") for patient in "pqr"])
    sign_in(client)
    wait(minutes=29)
    client.get("/studies/trial/outcomes/goc/dashboard/")
    writes = []
    for seconds in (29 * 60, 5, 29 * 60):
        wait(seconds=seconds)
        held = client.post(REVIEW + "next/").json()["assignment"]["id"]
        with CaptureQueriesContext(connection) as queries:
            url = f"/api/v1/assignments/{held}/verdict/"
            assert client.post(url, {"verdict": "no"}, "application/json").status_code == 200
        writes.append(sum('UPDATE "django_session"' in each["sql"] for each in queries))
    assert writes == [1, 0, 1]


@pytest.fixture
def provider(settings, monkeypatch):
    with running_provider() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        settings.OIDC_URL = url = environment.oidc_url()
        settings.SOCIALACCOUNT_PROVIDERS = environment.oidc_providers(url, settings.OIDC_PROVIDER)
        yield server


def through(provider, sub, **claims):
    provider.claims, client = claims | {"sub": sub}, Client()
    answer = requests.get(client.get("/sign-in/oidc/").url, allow_redirects=False)
    assert client.get(answer.headers["Location"]).status_code == 302
    return client


def test_single_sign_on_matches_by_name_once_and_then_by_subject(ann, provider):
    assert who(through(provider, "1", preferred_username="ANN")) == "ann"
    assert who(through(provider, "1", preferred_username="renamed")) == "ann"
    assert who(through(provider, "2", preferred_username="ann")) is None
    assert provider.asked["prompt"] == "login"
    User.objects.update(is_active=False)
    assert who(through(provider, "1")) is None


@pytest.mark.parametrize("name", ["stranger", "root", "ａnn", None, ["ann"]])
def test_single_sign_on_makes_no_account_and_enters_no_other(ann, provider, name):
    User.objects.create_superuser("root")
    assert (
        "No account here" in through(provider, "1", preferred_username=name).get("/sign-in/").text
    )
    assert User.objects.count() == 2
    assert [action for action, _ in logged()] == ["sign_in.failed"]


@pytest.mark.parametrize("fault", [{"aud": "x"}, {"iss": "x"}, {"exp": 1}, {"sub": "x"}])
def test_single_sign_on_refuses_a_token_that_is_not_for_this_sign_in(ann, provider, fault):
    provider.faults = fault
    assert who(through(provider, "1", preferred_username="ann")) is None


def test_an_email_claim_must_be_verified(trial, provider, settings):
    settings.OIDC_CLAIM, email = "email", "bob@example.org"
    trial.member(email)
    assert who(through(provider, "1", email=email)) is None
    assert who(through(provider, "1", email=email, email_verified=True)) == email


def test_single_sign_on_does_not_get_round_the_code(ann, client, provider):
    sign_in(client)
    secret, _ = set_up_totp(client)
    other = through(provider, "1", preferred_username="ann")
    assert who(other) is None
    other.post("/sign-in/code/", {"code": next_code(secret)})
    assert who(other) == "ann"


def test_someone_with_no_password_can_set_up_totp(trial, provider, settings, wait):
    settings.REQUIRE_TOTP = True
    trial.member("bob")
    client = through(provider, "1", preferred_username="bob")
    wait(minutes=6)
    secret = client.get("/account/two-step/").context["form"].secret
    client.post("/account/two-step/", {"code": code_for(secret)})
    assert who(client) == "bob"


def test_a_callback_that_this_browser_did_not_start_is_refused(ann, client, provider):
    assert "did not work" in client.get("/sign-in/oidc/callback/?code=x&state=x", follow=True).text


@pytest.mark.parametrize(
    ("name", "value", "read"),
    [
        ("CHARTSIFT_IDLE_MINUTES", "0", environment.idle_minutes),
        ("CHARTSIFT_IDLE_MINUTES", "soon", environment.idle_minutes),
        ("CHARTSIFT_OIDC_URL", "http://example.org", environment.oidc_url),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, name, value, read):
    monkeypatch.setenv(name, value)
    with pytest.raises(Refusal, match=name):
        read()


def test_behind_a_tls_proxy_the_checks_pass_and_throttling_outlives_a_restart(installation):
    public = installation.env["CHARTSIFT_URL"] = "https://chartsift.example.org"
    check = [sys.executable, "manage.py", "check", "--deploy", "--fail-level", "WARNING"]
    env = installation.env | {"DJANGO_SETTINGS_MODULE": "chartsift.settings"}
    subprocess.run(check, cwd=Path(__file__).parents[2], env=env, check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def forward(path, **form):
        """As a proxy passes a request on: plain HTTP, with the browser's own headers."""
        url, headers = f"http://127.0.0.1:{port}{path}", {"Host": public[8:], "Origin": public}
        page = requests.get(url, headers=headers, allow_redirects=False)
        headers["Cookie"] = page.headers["Set-Cookie"].split(";")[0]
        form["csrfmiddlewaretoken"] = headers["Cookie"].split("=")[1]
        return requests.post(url, form, headers=headers, allow_redirects=False)

    installation.serve(port=port)
    link = installation.printed(r"(/first-admin/\w+/)")
    made = forward(link, username="ada", password1=PASSWORD, password2=PASSWORD)
    assert (made.status_code, made.headers["Location"]) == (302, "/")
    assert [cookie.secure for cookie in made.cookies] == [True, True]
    assert "max-age=31536000" in made.headers["Strict-Transport-Security"]
    with ThreadPoolExecutor(8) as threads:
        tries = threads.map(lambda _: forward("/sign-in/", username="ada", password="x"), range(12))
        assert sum("do not match" in each.text for each in tries) == 5
    installation.kill()
    installation.serve(port=port)
    assert "Too many wrong tries" in forward("/sign-in/", username="ada", password=PASSWORD).text
