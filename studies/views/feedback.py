"""Telling the user why something was not done."""

from collections.abc import Iterator
from contextlib import contextmanager

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest

from studies.refusal import Refusal


@contextmanager
def refusals_shown(request: HttpRequest) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        messages.error(request, str(refusal))


@contextmanager
def errors_shown_in(form: forms.BaseForm) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        form.add_error(None, str(refusal))
    except ValidationError as error:
        for name, complaints in error.update_error_dict({}).items():
            form.add_error(name if name in form.fields else None, ValidationError(complaints))
