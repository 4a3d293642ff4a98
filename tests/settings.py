"""The product's settings, on a throwaway data folder."""

import atexit
import os
import shutil
import tempfile

_home = tempfile.mkdtemp(prefix="chartsift-tests-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
os.environ["CHARTSIFT_HOME"] = _home

from chartsift.settings import *  # noqa: E402, F403
from chartsift.settings import DATABASES, INSTALLED_APPS  # noqa: E402

if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # A file, as in use: threads then lock it as they would for real.
    DATABASES["default"]["TEST"] = {"NAME": f"{_home}/test.sqlite3"}

# So that a test can turn single sign-on on.
INSTALLED_APPS.append("allauth.socialaccount.providers.openid_connect")
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Tests run jobs themselves. Those that start real processes pass REDIS_URL on.
REDIS_URL = ""
