from django.urls import URLPattern, URLResolver, include, path

from abstraction.views import (
    adjudication,
    outcomes,
    patient_labels,
    practice,
    review,
    samples,
    whole_charts,
)
from analysis.views import (
    cohort,
    dashboard,
    exports,
    planner,
    power,
    quality,
    result,
    validation,
    workbench,
)
from chartsift.views import closing, health, importing, overview
from screening import views as screening
from studies.views import audit_log, jobs, settings, team, tokens

outcome_pages = [
    path("", outcomes.edit, name="outcome"),
    path("delete/", outcomes.delete, name="outcome-delete"),
    path("screen/", screening.screen, name="screen"),
    path("train/", screening.train, name="train"),
    path("open/", outcomes.open_review, name="open"),
    path("review/", review.review, name="review"),
    path("release/<int:user_id>/", review.release, name="release"),
    path("unsure/", adjudication.unsure, name="unsure"),
    path("unsure/<int:verdict_id>/", adjudication.decide, name="decide"),
    path("waive/", adjudication.waive, name="waive"),
    path("practice/", practice.practice, name="practice"),
    path("agreement/", quality.agreement, name="agreement"),
    path("dashboard/", dashboard.dashboard, name="dashboard"),
    path("terms/", workbench.workbench, name="workbench"),
    path("samples/", samples.samples, name="samples"),
    path("samples/<int:sample_id>/", samples.change, name="sample"),
    path("samples/from/<int:job_id>/", samples.from_labels, name="sample-from-labels"),
    path("charts/", whole_charts.next_chart, name="charts"),
    path("charts/<uuid:lease_id>/", whole_charts.chart, name="chart"),
    path("label/<uuid:lease_id>/", patient_labels.label, name="label"),
    path("cohort/", cohort.cohort, name="cohort"),
    path("cohort/settings/", cohort.settings, name="cohort-settings"),
    path("cohort/patient/<slug:code>/", cohort.patient, name="cohort-patient"),
    path("validation/", validation.validation, name="validation"),
    path("validation/mistakes/", validation.mistakes, name="mistakes"),
    path("planner/", planner.planner, name="planner"),
    path("audit/", validation.audit, name="audit"),
    path("result/", result.result, name="result"),
]
study_pages: list[URLPattern | URLResolver] = [
    path("", overview.study, name="study"),
    path("settings/", settings.edit, name="settings"),
    path("closing/", closing.closing, name="closing"),
    path("log/", audit_log.audit_log, name="log"),
    path("team/", team.team, name="team"),
    path("team/<int:user_id>/", team.member, name="member"),
    path("data/", importing.data, name="data"),
    path("data/<int:job_id>/", importing.arrived, name="arrived"),
    path("data/<slug:content>/", importing.upload, name="import"),
    path("data/<slug:content>/<uuid:upload>/", importing.columns, name="columns"),
    path("jobs/", jobs.panel, name="jobs"),
    path("jobs/<int:job_id>/cancel/", jobs.cancel, name="job-cancel"),
    path("jobs/<int:job_id>/resume/", jobs.resume, name="job-resume"),
    path("measures/", quality.measures, name="measures"),
    path("exports/", exports.exports, name="exports"),
    path("new-outcome/", outcomes.edit, name="outcome-new"),
    path("outcomes/<slug:key>/", include(outcome_pages)),
]
urlpatterns = [
    path("api/v1/", include("chartsift.api.urls")),
    path("", overview.home, name="home"),
    path("health/", health.health, name="health"),
    path("", include("chartsift.accounts.urls")),
    path("tokens/", tokens.tokens, name="tokens"),
    path("power/", power.power, name="power"),
    path("new-study/", settings.create, name="study-new"),
    path("studies/<slug:slug>/", include(study_pages)),
]
handler500 = "chartsift.views.errors.server_error"
