from django.urls import URLPattern, URLResolver, include, path
from drf_spectacular.views import SpectacularJSONAPIView

from abstraction import api as review
from chartsift.api import exports, imports, jobs, outcomes, phenotypes, studies, validation

outcome = [
    path("screen/", outcomes.Screen.as_view(), name="api-screen"),
    path("train/", outcomes.Train.as_view(), name="api-train"),
    path("open/", outcomes.Open.as_view(), name="api-open"),
    path("progress/", outcomes.ReviewProgress.as_view(), name="api-progress"),
    path("samples/", validation.Samples.as_view(), name="api-samples"),
    path("validation/", validation.Validation.as_view(), name="api-validation"),
    path("report/", validation.Report.as_view(), name="api-report"),
    path("phenotype/", phenotypes.Phenotyping.as_view(), name="api-phenotype"),
    path("enrol/", phenotypes.Enrol.as_view(), name="api-enrol"),
    path("next/", review.next_assignment, name="api-next"),
    path("recent/", review.recent, name="api-recent"),
    path("codebook/", review.codebook, name="api-codebook"),
    path("time/", review.time, name="api-time"),
]
assignment = [
    path("verdict/", review.verdict, name="api-verdict"),
    path("undo/", review.undo, name="api-undo"),
    path("note/", review.note, name="api-note"),
]
study: list[URLPattern | URLResolver] = [
    path("", studies.OneStudy.as_view(), name="api-study"),
    path("outcomes/<slug:key>/", include(outcome)),
    path("imports/", imports.Imports.as_view(), name="api-imports"),
    path("imports/<int:job_id>/", imports.OneImport.as_view(), name="api-import"),
    path("jobs/", jobs.Jobs.as_view(), name="api-jobs"),
    path("jobs/<int:job_id>/", jobs.OneJob.as_view(), name="api-job"),
    path("jobs/<int:job_id>/cancel/", jobs.Cancel.as_view(), name="api-cancel"),
    path("jobs/<int:job_id>/resume/", jobs.Resume.as_view(), name="api-resume"),
    path("exports/<slug:table>.<slug:extension>", exports.Exports.as_view(), name="api-export"),
]
urlpatterns = [
    path("assignments/<uuid:assignment_id>/", include(assignment)),
    path("studies/", studies.Studies.as_view(), name="api-studies"),
    path("studies/<slug:slug>/", include(study)),
    path("power/", validation.Power.as_view(), name="api-power"),
    path("schema/", SpectacularJSONAPIView.as_view(), name="api-schema"),
]
