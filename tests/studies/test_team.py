from django.test import Client

from abstraction.models import Assignment, ChartLease
from abstraction.whole_charts import take_chart
from studies import team
from studies.first_admin import first_admin_key
from studies.links import password_link
from studies.models import Token, User
from tests.cast import Trial

PASSWORD = "a long enough phrase"


def test_only_the_printed_link_makes_the_first_admin_and_only_once(db, client):
    form = {"username": "ada", "password1": PASSWORD, "password2": PASSWORD}
    assert client.post("/first-admin/guess/", form).status_code == 404
    url = f"/first-admin/{first_admin_key()}/"
    assert first_admin_key() not in client.get("/sign-in/").text
    client.post(url, form)
    Client().post(url, form | {"username": "eve"})
    assert list(User.objects.values_list("username", "is_superuser")) == [("ada", True)]


def test_a_password_link_works_once(trial, client):
    link = password_link(study=trial.study, user=trial.member("ann").user, by=None)
    client.post(client.get(link).url, {"new_password1": PASSWORD, "new_password2": PASSWORD})
    assert "out of date" in Client().get(link).text
    assert Client().post("/sign-in/", {"username": "ANN", "password": PASSWORD}).status_code == 302


def test_an_admin_cannot_take_over_an_account_that_reaches_another_study(trial):
    ann, admin = trial.member("ann").user, trial.member("ada", "admin").browser
    early_link = password_link(study=trial.study, user=ann, by=None)
    Trial("other").member("ann")
    page = admin.post(f"/studies/trial/team/{ann.pk}/", {"link": ""}, follow=True)
    assert "a study that you do not run" in page.text
    assert "out of date" in Client().get(early_link).text


def test_a_name_that_is_taken_does_not_let_its_owner_in_by_accident(trial):
    Trial("other").member("ann")
    form = {"username": "Ann", "role": "abstractor"}
    admin = trial.member("ada", "admin").browser
    assert "An account has this name" in admin.post("/studies/trial/team/", form).text
    admin.post("/studies/trial/team/", form | {"has_account": "on"})
    assert trial.study.memberships.filter(user__username="ann").exists()


def test_a_removed_member_is_shut_out_and_their_verdicts_stay(trial):
    ann = trial.start(("p", 1, "hospice"), ("q", 1, "hospice")).member("ann")
    second, browser = ann.answer(ann.take(), "no")["assignment"], ann.browser
    trial.member("ada", "admin").browser.post(f"/studies/trial/team/{ann.user.pk}/", {"remove": ""})
    ann.answer(second, "no", expect=401)
    assert browser.get("/").url == "/sign-in/?next=/"
    assert trial.member("bob").take()["text"] == second["text"]
    assert [row["user"] for row in trial.export("verdicts")] == ["ann"]


def test_removal_frees_a_whole_chart_and_spares_other_studies_and_people(trial):
    ann = trial.start(("p", 1, "hospice")).member("ann")
    bob = trial.member("bob").browser
    Trial("other").start(("p", 1, "hospice")).member("ann").take()
    trial.draw("validation", 1)
    take_chart(outcome=trial.outcome, by=ann.user)
    assert ChartLease.objects.exists()
    team.remove_member(study=trial.study, user=ann.user, by=None)
    assert not ChartLease.objects.exists()
    assert Assignment.objects.get().state == Assignment.State.HELD
    assert ann.api.post("/api/v1/studies/other/outcomes/goc/next/").status_code == 200
    assert bob.get("/studies/trial/").status_code == 200


def test_tokens_are_stored_as_hashes(trial):
    secret = trial.member("ann").api.defaults["HTTP_AUTHORIZATION"].split()[-1]
    assert secret not in str(list(Token.objects.values()))
