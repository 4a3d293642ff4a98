"""Only the pages of allauth that we use. It finds them by the names with underscores."""

from allauth.account import views as account
from allauth.mfa.base import views as mfa
from allauth.mfa.recovery_codes import views as codes
from allauth.mfa.totp import views as totp
from django.contrib.auth.views import LogoutView
from django.urls import path

from chartsift.accounts import oidc
from studies.views import accounts

urlpatterns = [
    path("first-admin/<slug:key>/", accounts.first_admin, name="first-admin"),
    path("sign-in/", accounts.SignIn.as_view(), name="sign-in"),
    path("sign-in/", accounts.SignIn.as_view(), name="account_login"),
    path("sign-in/code/", mfa.authenticate, name="mfa_authenticate"),
    path("sign-in/oidc/", oidc.start, name="oidc"),
    path("sign-in/oidc/callback/", oidc.callback, name="openid_connect_callback"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("password/", accounts.ChangePassword.as_view(), name="change-password"),
    path("password/<uidb64>/<token>/", accounts.SetPassword.as_view(), name="set-password"),
    path("confirm/password/", account.reauthenticate, name="account_reauthenticate"),
    path("confirm/code/", mfa.reauthenticate, name="mfa_reauthenticate"),
    path("account/", accounts.YourAccount.as_view(), name="mfa_index"),
    path("account/two-step/", totp.activate_totp, name="mfa_activate_totp"),
    path("account/two-step/off/", totp.deactivate_totp, name="mfa_deactivate_totp"),
    path("account/codes/", codes.view_recovery_codes, name="mfa_view_recovery_codes"),
    path("account/codes/new/", codes.generate_recovery_codes, name="mfa_generate_recovery_codes"),
]
