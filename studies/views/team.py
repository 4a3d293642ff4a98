"""The team page."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from studies.links import password_link, public_address
from studies.models import Role, User
from studies.permissions import Access, Action, may_reset_password, study_page
from studies.refusal import Refusal
from studies.team import add_member, find_account, remove_member
from studies.views.feedback import errors_shown_in, refusals_shown


class MemberForm(forms.Form):
    username = forms.CharField(max_length=150, help_text="What they will sign in with. No spaces.")
    role = forms.ChoiceField(
        choices=Role.choices,
        help_text="Abstractors read. Coordinators also see the dashboard and resolve unsure "
        "verdicts. Admins also set up, import and export.",
    )
    has_account = forms.BooleanField(required=False, label="They already have an account here")

    def clean(self) -> dict[str, Any]:
        """A name that happens to be taken must not let a stranger into the study."""
        data = self.cleaned_data
        exists = find_account(data.get("username", "")) is not None
        if "username" in data and exists != data["has_account"]:
            self.add_error(
                "username",
                "An account has this name. Tick the box if it is theirs, or choose another name."
                if exists
                else "No account has this name. Check the spelling, or untick the box.",
            )
        return data


def _offer_link(request: HttpRequest, access: Access, user: User) -> None:
    link = public_address(request) + password_link(study=access.study, user=user, by=access.user)
    request.session["password_link"] = {"name": user.username, "url": link}


@study_page(Action.MANAGE)
def team(request: HttpRequest, access: Access) -> HttpResponse:
    form = MemberForm(request.POST or None)
    if form.is_valid():
        with errors_shown_in(form):
            name, role = form.cleaned_data["username"], form.cleaned_data["role"]
            user = add_member(study=access.study, name=name, role=role, by=access.user)
            messages.success(request, f"{user.username} is on the team.")
            if not form.cleaned_data["has_account"]:
                _offer_link(request, access, user)
            return redirect("team", access.study.slug)
    members = access.study.memberships.filter(active=True).select_related("user")
    context = {
        "form": form,
        "members": members.order_by("user__username"),
        "roles": Role.choices,
        "link": request.session.pop("password_link", None),
    }
    return render(request, "team.html", context)


@study_page(Action.MANAGE)
@require_POST
def member(request: HttpRequest, access: Access, user_id: int) -> HttpResponse:
    study = access.study
    members = User.objects.filter(memberships__study=study, memberships__active=True)
    user = get_object_or_404(members, pk=user_id)
    with refusals_shown(request):
        if "remove" in request.POST:
            remove_member(study=study, user=user, by=access.user)
            messages.success(request, f"{user.username} is off the team. Their verdicts are kept.")
        elif "link" in request.POST:
            if not may_reset_password(access.user, user):
                raise Refusal(
                    f"{user.username} also works in a study that you do not run. "
                    "Ask the installation's admin for the link."
                )
            _offer_link(request, access, user)
        elif (role := request.POST.get("role", "")) in Role.values:
            add_member(study=study, name=user.username, role=role, by=access.user)
            messages.success(request, f"{user.username} now has the role {role}.")
    return redirect("team", study.slug)
