"""The first account of an installation."""

from django.db import transaction
from django.utils.crypto import constant_time_compare, salted_hmac

from studies import audit
from studies.locks import exclusive
from studies.models import User
from studies.refusal import Refusal


def needs_first_admin() -> bool:
    return not User.objects.filter(is_superuser=True).exists()


def first_admin_key() -> str:
    """Printed at start-up, so only someone who can read the server's output can claim it."""
    return salted_hmac("first admin", "", algorithm="sha256").hexdigest()[:32]


def is_first_admin_key(key: str) -> bool:
    return constant_time_compare(key, first_admin_key()) and needs_first_admin()


def create_first_admin(*, user: User) -> None:
    with exclusive("first-admin"), transaction.atomic():
        if not needs_first_admin():
            raise Refusal("This installation already has an admin.")
        user.is_superuser = True
        user.save()
        audit.log(None, "first_admin.created", by=user)
