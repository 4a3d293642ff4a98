"""A person's own API tokens."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from studies.permissions import signed_in
from studies.tokens import issue_token, revoke_tokens


class TokenForm(forms.Form):
    name = forms.CharField(
        max_length=100, label="What it is for", help_text="Such as: weekly R report"
    )


def tokens(request: HttpRequest) -> HttpResponse:
    user, secret = signed_in(request), ""
    if (number := request.POST.get("revoke", "")).isdecimal():
        revoke_tokens(tokens=user.tokens.filter(pk=int(number[:18])), by=user)
        messages.success(request, "The token no longer works.")
        return redirect("tokens")
    form = TokenForm(request.POST or None)
    if form.is_valid():
        secret, form = issue_token(user=user, name=form.cleaned_data["name"], by=user), TokenForm()
    context = {"form": form, "secret": secret, "tokens": user.tokens.order_by("id")}
    return render(request, "accounts/tokens.html", context)
