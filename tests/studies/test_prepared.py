from datetime import timedelta, timezone

from studies.models import Job, Study
from studies.prepared import prepared


def test_a_prepared_query_gives_each_call_its_own_values_and_fresh_rows(db):
    a, b = (Study.objects.create(slug=slug, name="same") for slug in "ab")
    find = prepared(lambda ids, name: Study.objects.filter(name=name, pk__in=ids).order_by("id"))
    assert [find([a.pk], "same"), find([b.pk], "same")] == [[a], [b]]
    assert find([b.pk, a.pk], "same") == [a, b]
    assert find([], "same") == find([a.pk], "%s' OR 1 = 1") == []
    Study.objects.filter(pk=a.pk).update(slug="c")
    assert find([a.pk], "same")[0].slug == "c"


def test_a_prepared_query_compares_times_as_the_orm_does(db):
    study = Study.objects.create(slug="a", name="A")
    at = study.jobs.create().created_at.astimezone(timezone(timedelta(hours=-9)))
    before = prepared(lambda cutoff: Job.objects.filter(created_at__lt=cutoff))
    assert before(at) == []
    assert [job.created_at for job in before(at + timedelta(microseconds=1))] == [at]
