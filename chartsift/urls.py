from django.contrib.auth import views as auth
from django.urls import URLPattern, URLResolver, include, path

from abstraction import api
from abstraction.views import adjudication, outcomes, review
from analysis import views as analysis
from chartsift.views import health, overview
from screening import views as screening
from studies.views import accounts, imports, jobs, settings, team

outcome_api = [
    path("next/", api.next_assignment, name="api-next"),
    path("recent/", api.recent, name="api-recent"),
    path("codebook/", api.codebook, name="api-codebook"),
    path("time/", api.time, name="api-time"),
]
assignment_api = [
    path("verdict/", api.verdict, name="api-verdict"),
    path("undo/", api.undo, name="api-undo"),
    path("note/", api.note, name="api-note"),
]
outcome_pages = [
    path("", outcomes.edit, name="outcome"),
    path("delete/", outcomes.delete, name="outcome-delete"),
    path("screen/", screening.screen, name="screen"),
    path("open/", outcomes.open_review, name="open"),
    path("review/", review.review, name="review"),
    path("release/<int:user_id>/", review.release, name="release"),
    path("unsure/", adjudication.unsure, name="unsure"),
    path("unsure/<int:verdict_id>/", adjudication.decide, name="decide"),
    path("dashboard/", analysis.dashboard, name="dashboard"),
]
study_pages: list[URLPattern | URLResolver] = [
    path("", overview.study, name="study"),
    path("settings/", settings.edit, name="settings"),
    path("team/", team.team, name="team"),
    path("team/<int:user_id>/", team.member, name="member"),
    path("data/", imports.data, name="data"),
    path("data/<slug:content>/", imports.upload, name="import"),
    path("jobs/", jobs.panel, name="jobs"),
    path("jobs/<int:job_id>/cancel/", jobs.cancel, name="job-cancel"),
    path("jobs/<int:job_id>/resume/", jobs.resume, name="job-resume"),
    path("exports/", analysis.exports, name="exports"),
    path("new-outcome/", outcomes.edit, name="outcome-new"),
    path("outcomes/<slug:key>/", include(outcome_pages)),
]
urlpatterns = [
    path("api/v1/assignments/<uuid:assignment_id>/", include(assignment_api)),
    path("api/v1/studies/<slug:slug>/outcomes/<slug:key>/", include(outcome_api)),
    path("", overview.home, name="home"),
    path("health/", health.health, name="health"),
    path("first-admin/<slug:key>/", accounts.first_admin, name="first-admin"),
    path("sign-in/", accounts.SignIn.as_view(), name="sign-in"),
    path("sign-out/", auth.LogoutView.as_view(), name="sign-out"),
    path("password/", accounts.ChangePassword.as_view(), name="change-password"),
    path("password/<uidb64>/<token>/", accounts.SetPassword.as_view(), name="set-password"),
    path("new-study/", settings.create, name="study-new"),
    path("studies/<slug:slug>/", include(study_pages)),
]
