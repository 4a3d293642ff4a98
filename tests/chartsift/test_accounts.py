import json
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

from chartsift import environment
from chartsift.cli.setup import user_command
from chartsift.logs import RedactingFormatter
from studies import team
from studies.links import password_link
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
    form = (other := Client()).get(password_link(study=None, user=ann, by=None)).url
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
def provider(request, settings, monkeypatch, tmp_path):
    with running_provider(tmp_path if hasattr(request, "param") else None) as server:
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


def failures(caplog):
    """Each as the server's log has it, from the step onwards."""
    lines = [json.loads(RedactingFormatter().format(each)) for each in caplog.records]
    return [line["message"].removeprefix("Single sign-on failed at the ") for line in lines]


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


@pytest.mark.parametrize(
    ("part", "value", "said"),
    [
        ("faults", {"aud": "x"}, "id_token step: InvalidAudienceError"),
        ("faults", {"iss": "x"}, "id_token step: InvalidIssuerError"),
        ("faults", {"exp": 1}, "id_token step: ExpiredSignatureError"),
        ("faults", {"sub": "x"}, "id_token step: it is missing, or is for another subject"),
        ("answer", {"error": "access_denied"}, "authorization step: access_denied"),
        ("answer", {"error": "not ann"}, "authorization step: no standard error code"),
        ("userinfo_status", 403, "userinfo step: HTTP 403"),
    ],
)
def test_a_bad_answer_from_the_provider_is_refused_and_logged(
    ann, provider, caplog, part, value, said
):
    setattr(provider, part, value)
    assert who(through(provider, "1", preferred_username="ann")) is None
    assert failures(caplog) == [said]


def test_a_wrong_client_secret_is_logged_without_the_secret(ann, provider, settings, caplog):
    settings.SOCIALACCOUNT_PROVIDERS["openid_connect"]["APPS"][0]["secret"] = "mistyped"
    assert "did not work" in through(provider, "1").get("/sign-in/").text
    assert failures(caplog) == ["token step: invalid_client"]
    assert "mistyped" not in caplog.text


@pytest.mark.parametrize("provider", ["tls"], indirect=True)
def test_a_private_ca_is_trusted_only_through_the_bundle(
    ann, client, provider, monkeypatch, caplog
):
    for bundle in (requests.certs.where(), provider.ca + ".missing"):
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", bundle)
        assert "did not work" in client.get("/sign-in/oidc/", follow=True).text
    assert failures(caplog) == ["discovery step: SSLError", "discovery step: OSError"]
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", provider.ca)
    assert who(through(provider, "1", preferred_username="ann")) == "ann"


def test_resetting_single_sign_on_lets_a_new_subject_in(trial, ann, provider, caplog):
    trial.member("bob")
    bob = through(provider, "9", preferred_username="bob")
    old = through(provider, "1", preferred_username="ann")
    assert who(through(provider, "2", preferred_username="ann")) is None
    assert "reset-sso" in failures(caplog)[0]
    assert CliRunner().invoke(user_command, ["reset-sso", "ANN"]).exit_code == 0
    assert (who(old), who(bob)) == (None, "bob")
    assert "not bound" in str(CliRunner().invoke(user_command, ["reset-sso", "ann"]).exception)
    assert AuditEntry.objects.get(action="oidc.reset").details == {"member": "ann"}
    assert who(through(provider, "2", preferred_username="ann")) == "ann"
    assert who(through(provider, "1", preferred_username="ann")) is None
    assert who(through(provider, "9")) == "bob"


@pytest.mark.parametrize("public", ["", "https://chartsift.example.org:8443"])
def test_links_prefer_the_public_address_to_the_host_header(trial, ann, provider, settings, public):
    settings.PUBLIC_URL = public
    team.add_member(study=trial.study, name="ann", role="admin", by=None)
    admin = through(provider, "1", preferred_username="ann")
    page = admin.post("/studies/trial/team/", {"username": "bo", "role": "abstractor"}, follow=True)
    address = public or "http://testserver"
    assert page.context["link"]["url"].startswith(f"{address}/password/")
    assert provider.asked["redirect_uri"] == f"{address}/sign-in/oidc/callback/"
    printed = CliRunner().invoke(user_command, ["link", "bo"]).output
    assert f"\n{public or 'http://127.0.0.1:8000'}/password/" in printed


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


def test_a_callback_that_this_browser_did_not_start_is_refused(ann, client, provider, caplog):
    assert "did not work" in client.get("/sign-in/oidc/callback/?code=x&state=x", follow=True).text
    assert failures(caplog) == ["callback step: this browser did not start it, or took too long"]


@pytest.mark.parametrize(
    ("name", "value", "read"),
    [
        ("CHARTSIFT_IDLE_MINUTES", "0", environment.idle_minutes),
        ("CHARTSIFT_IDLE_MINUTES", "soon", environment.idle_minutes),
        ("CHARTSIFT_OIDC_URL", "http://example.org", environment.oidc_url),
        *(("CHARTSIFT_CORES", each, environment.cores) for each in ("four", "1.5", "-1")),
        *(
            ("CHARTSIFT_TIME_ZONE", each, environment.time_zone)
            for each in ("Chicago", "America", "/UTC", "zone.tab")
        ),
        *(
            ("CHARTSIFT_URL", each, environment.public_url)
            for each in ("a.org", "a.org:8443", "ftp://a.org", "https://", "https://a.org/charts")
        ),
        ("CHARTSIFT_URL", "https://a.org:port", environment.public_url),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, name, value, read):
    monkeypatch.setenv(name, value)
    with pytest.raises(Refusal, match=name):
        read()


@pytest.mark.parametrize(
    ("typed", "origin"),
    [("HTTPS://A.org:443/", "https://a.org"), ("http://[::1]:8080", "http://[::1]:8080")],
)
def test_the_public_address_is_spelled_as_a_browser_spells_it(monkeypatch, typed, origin):
    monkeypatch.setenv("CHARTSIFT_URL", typed)
    assert environment.public_url() == origin


@pytest.mark.parametrize("name", ["CHARTSIFT_URL", "CHARTSIFT_CORES", "CHARTSIFT_TIME_ZONE"])
def test_a_bad_setting_stops_the_start_with_one_line(installation, name):
    installation.env[name] = "wrong"
    assert re.fullmatch(f"Error: {name} must .*\n", installation.run("verify", ok=False))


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
    assert installation.address == public
    assert installation.printed(r"Listening on (\S+)") == f"http://127.0.0.1:{port}"
    link = installation.printed(r"(/first-admin/\w+/)")
    made = forward(link, username="ada", password1=PASSWORD, password2=PASSWORD)
    assert (made.status_code, made.headers["Location"]) == (302, "/")
    assert [cookie.secure for cookie in made.cookies] == [True, True]
    assert (
        made.headers["Strict-Transport-Security"] == "max-age=31536000; includeSubDomains; preload"
    )
    with ThreadPoolExecutor(8) as threads:
        tries = threads.map(lambda _: forward("/sign-in/", username="ada", password="x"), range(12))
        assert sum("do not match" in each.text for each in tries) == 5
    installation.kill()
    installation.serve(port=port)
    assert "Too many wrong tries" in forward("/sign-in/", username="ada", password=PASSWORD).text
