"""Signing in, choosing a password, and the first admin."""

from typing import Any

from django.contrib import messages
from django.contrib.auth import forms as auth_forms
from django.contrib.auth import login
from django.contrib.auth import views as auth
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse_lazy

from studies import team
from studies.models import User
from studies.views.feedback import errors_shown_in


class SignInForm(auth_forms.AuthenticationForm):
    error_messages = {
        **auth_forms.AuthenticationForm.error_messages,
        "invalid_login": "That name and password do not match. Your study's admin can reset it.",
    }

    def clean_username(self) -> str:
        name: str = self.cleaned_data["username"]
        account = team.find_account(name)
        return account.username if account else name


class SignIn(auth.LoginView):
    template_name = "accounts/sign_in.html"
    form_class = SignInForm

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(**kwargs) | {"needs_admin": team.needs_first_admin()}


class SetPassword(auth.PasswordResetConfirmView):
    template_name = "accounts/set_password.html"
    token_generator = team.password_links
    post_reset_login = True
    success_url = reverse_lazy("home")


class ChangePassword(auth.PasswordChangeView):
    template_name = "accounts/change_password.html"
    success_url = reverse_lazy("home")

    def form_valid(self, form: Any) -> HttpResponse:
        messages.success(self.request, "Your password is changed.")
        return super().form_valid(form)


class FirstAdminForm(auth_forms.UserCreationForm):  # type: ignore[type-arg]
    class Meta:
        model = User
        fields = ["username"]
        help_texts = {"username": "Letters, digits and @ . + - _ with no spaces."}


@login_not_required
def first_admin(request: HttpRequest, key: str) -> HttpResponse:
    if not team.needs_first_admin():
        return redirect("home")
    if not team.is_first_admin_key(key):
        raise Http404
    form = FirstAdminForm(request.POST or None)
    if form.is_valid():
        with errors_shown_in(form):
            user = form.save(commit=False)
            team.create_first_admin(user=user)
            login(request, user)
            return redirect("home")
    return render(request, "accounts/first_admin.html", {"form": form})
