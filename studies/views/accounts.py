"""Signing in, choosing a password, and the first admin."""

from typing import Any

from allauth.account.forms import LoginForm
from allauth.account.internal.flows.login import perform_password_login
from allauth.account.models import Login
from allauth.account.views import LoginView
from allauth.decorators import rate_limit
from allauth.mfa.base.views import IndexView
from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import forms as auth_forms
from django.contrib.auth import logout
from django.contrib.auth import views as auth
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse_lazy
from django.utils.decorators import method_decorator

from studies import audit, team
from studies.first_admin import create_first_admin, is_first_admin_key, needs_first_admin
from studies.links import password_links
from studies.models import User
from studies.views.feedback import errors_shown_in


def _sign_in(request: HttpRequest, user: User, then: str | None = None) -> HttpResponse:
    """For someone who has just typed their password. allauth asks for their code, if any."""
    logout(request)  # allauth would skip that page while anyone is signed in
    login = Login(user=user, redirect_url=then)
    response: HttpResponse = perform_password_login(request, {}, login)
    return response


class SignInForm(LoginForm):
    username = auth_forms.UsernameField(max_length=150, widget=forms.TextInput({"autofocus": True}))
    password = forms.CharField(
        strip=False, widget=forms.PasswordInput({"autocomplete": "current-password"})
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        del self.fields["login"]
        self.order_fields(["username", "password"])

    def user_credentials(self) -> dict[str, str]:
        """Every spelling of a name counts against the same account."""
        name, password = self.cleaned_data["username"], self.cleaned_data["password"]
        account = team.find_account(name)
        self.cleaned_data["login"] = account.username if account else name
        return {"username": self.cleaned_data["login"], "password": password}


class SignIn(LoginView):
    template_name = "accounts/sign_in.html"
    form_class = SignInForm

    def form_valid(self, form: SignInForm) -> HttpResponse:
        return _sign_in(self.request, form.user, self.get_success_url())

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return {
            **super().get_context_data(**kwargs),
            "needs_admin": needs_first_admin(),
            "has_oidc": bool(settings.OIDC_URL),
            "idle_minutes": settings.IDLE_MINUTES,
        }


class YourAccount(IndexView):
    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return {**super().get_context_data(**kwargs), "totp_required": settings.REQUIRE_TOTP}


class SetPassword(auth.PasswordResetConfirmView):
    template_name = "accounts/set_password.html"
    token_generator = password_links
    success_url = reverse_lazy("home")

    def form_valid(self, form: Any) -> HttpResponse:
        super().form_valid(form)
        audit.log(None, "password.set", by=form.user)
        return _sign_in(self.request, form.user)


@method_decorator(rate_limit(action="change_password"), name="post")
class ChangePassword(auth.PasswordChangeView):
    template_name = "accounts/change_password.html"
    success_url = reverse_lazy("home")

    def form_valid(self, form: Any) -> HttpResponse:
        audit.log(None, "password.set", by=form.user)
        messages.success(self.request, "Your password is changed.")
        return super().form_valid(form)


class FirstAdminForm(auth_forms.UserCreationForm):  # type: ignore[type-arg]
    class Meta:
        model = User
        fields = ["username"]
        help_texts = {"username": "Letters, digits and @ . + - _ with no spaces."}


@login_not_required
def first_admin(request: HttpRequest, key: str) -> HttpResponse:
    if not needs_first_admin():
        return redirect("home")
    if not is_first_admin_key(key):
        raise Http404
    form = FirstAdminForm(request.POST or None)
    if form.is_valid():
        with errors_shown_in(form):
            user = form.save(commit=False)
            create_first_admin(user=user)
            return _sign_in(request, user)
    return render(request, "accounts/first_admin.html", {"form": form})
