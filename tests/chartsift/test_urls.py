"""Every URL, as each role, as a member of another study, and signed out."""

import uuid

import pytest
from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.internal.auth import TOTP
from django.test import Client
from django.urls import URLResolver, get_resolver, reverse

from abstraction.models import Verdict
from studies.models import User
from tests.cast import Trial

HOLDER = {"abstractor"}
ADMIN = {"admin"}
COORDINATOR = ADMIN | {"coordinator"}
TEAM = COORDINATOR | {"abstractor"}
SIGNED_IN = TEAM | {"outsider"}
ANYONE = SIGNED_IN | {"nobody"}
WHO_MAY = {
    **dict.fromkeys(["health", "first-admin", "sign-in", "set-password"], ANYONE),
    **dict.fromkeys(["home", "change-password", "sign-out", "tokens", "api-schema"], SIGNED_IN),
    **dict.fromkeys(["account_login", "mfa_authenticate"], ANYONE),
    **dict.fromkeys(["mfa_index", "mfa_activate_totp", "mfa_deactivate_totp"], SIGNED_IN),
    **dict.fromkeys(["mfa_view_recovery_codes", "mfa_generate_recovery_codes"], SIGNED_IN),
    **dict.fromkeys(["account_reauthenticate", "mfa_reauthenticate"], SIGNED_IN),
    **dict.fromkeys(["oidc", "openid_connect_callback"], frozenset()),  # until a provider is set
    "study-new": ADMIN | {"outsider"},
    **dict.fromkeys(["power", "api-power"], SIGNED_IN),
    **dict.fromkeys(["charts", "chart", "practice", "label"], TEAM),
    **dict.fromkeys(["samples", "sample", "sample-from-labels", "api-samples"], COORDINATOR),
    **dict.fromkeys(["validation", "mistakes", "planner", "audit", "api-validation"], COORDINATOR),
    **dict.fromkeys(["result", "api-report"], ADMIN),
    **dict.fromkeys(["waive", "agreement", "measures"], COORDINATOR),
    **dict.fromkeys(["cohort", "cohort-patient", "api-phenotype"], COORDINATOR),
    **dict.fromkeys(["cohort-settings", "api-enrol", "closing", "log"], ADMIN),
    "api-studies": SIGNED_IN,
    "api-progress": COORDINATOR,
    **dict.fromkeys(["arrived", "columns", "api-study", "api-open", "api-export"], ADMIN),
    **dict.fromkeys(["api-imports", "api-import"], ADMIN),
    **dict.fromkeys(["api-jobs", "api-job", "api-cancel", "api-resume"], COORDINATOR),
    **dict.fromkeys(["screen", "train", "api-screen", "api-train"], COORDINATOR),
    **dict.fromkeys(
        ["study", "review", "api-next", "api-recent", "api-codebook", "api-time"], TEAM
    ),
    **dict.fromkeys(["api-verdict", "api-undo", "api-note"], HOLDER),
    **dict.fromkeys(["dashboard", "unsure", "decide", "release", "workbench"], COORDINATOR),
    **dict.fromkeys(["settings", "team", "member", "data", "import", "exports"], ADMIN),
    **dict.fromkeys(["jobs", "job-cancel", "job-resume"], COORDINATOR),
    **dict.fromkeys(["outcome-new", "outcome", "outcome-delete", "open"], ADMIN),
}


def routes(patterns, names=()):
    for pattern in patterns:
        found = (*names, *pattern.pattern.converters)
        if isinstance(pattern, URLResolver):
            yield from routes(pattern.url_patterns, found)
        else:
            yield pattern.name, found


def is_let_in(response):
    assert response.status_code < 500
    assert response["Cache-Control"] == "no-store"
    assert "default-src 'self'" in response["Content-Security-Policy"]
    turned_away = response.status_code == 302 and "/sign-in/?next=" in response.url
    return not turned_away and response.status_code not in (401, 403, 404)


@pytest.mark.parametrize("role", sorted(ANYONE))
def test_every_url_lets_in_the_right_people(trial, role):
    trial.start(("p", 1, "hospice"), ("q", 1, "hospice"))
    people = {name: trial.member(name, name) for name in TEAM}
    people["outsider"] = Trial("other").member("outsider", "admin")
    for person in people.values():
        TOTP.activate(person.user, "A" * 32)
        RecoveryCodes.activate(person.user)
    User.objects.create_superuser("root")
    reader = people["abstractor"]
    held = reader.answer(reader.take(), "unsure")["assignment"]
    values = {
        "slug": "trial",
        "key": "goc",
        "content": "notes",
        "assignment_id": held["id"],
        "verdict_id": Verdict.objects.get().pk,
        "user_id": reader.user.pk,
        "job_id": trial.study.jobs.get(kind="screen").pk,
        "upload": uuid.uuid4(),
        "sample_id": trial.draw("validation", 2).pk,
        "lease_id": uuid.uuid4(),
        "code": trial.study.patients.first().code,
        "table": "outcomes",
        "extension": "csv",
        "uidb64": "x",
        "token": "x",
    }
    let_in = {}
    for name, parameters in routes(get_resolver().url_patterns):
        client = people[role].browser if role in people else Client()
        own = (
            {"job_id": trial.study.jobs.first().pk}
            if name in ("arrived", "api-import", "sample-from-labels")
            else {}
        )
        url = reverse(name, kwargs={each: (values | own)[each] for each in parameters})
        answers = [client.get(url), client.put(url), client.delete(url)]
        if name != "api-studies":  # anyone may list their own, and only admins create one
            answers.append(client.post(url))
        let_in[name] = {is_let_in(each) for each in answers if each.status_code != 405}
    assert let_in == {name: {role in allowed} for name, allowed in WHO_MAY.items()}


def test_a_signed_in_browser_needs_the_csrf_token_for_the_api(trial):
    client = Client(enforce_csrf_checks=True)
    client.force_login(trial.start(("p", 1, "hospice")).member("ann").user)
    assert client.post("/api/v1/studies/trial/outcomes/goc/next/").status_code == 403


def test_a_codebook_runs_no_script_and_loads_nothing(db):
    trial = Trial(codebook="<script>a</script> ![x](https://example.org/x.png) [y](javascript:b)")
    ann = trial.start(("p", 1, "hospice")).member("ann")
    html = ann.api.get(ann.base + "codebook/").json()["html"]
    assert [part for part in ("<script", "<img", 'href="javascript') if part in html] == []
