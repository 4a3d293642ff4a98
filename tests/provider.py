"""An OpenID Connect provider on loopback, which signs in whoever the test says."""

import hashlib
import json
import threading
import time
from base64 import urlsafe_b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt

CLIENT, SECRET = "chartsift", "a secret that only the two servers know"


class Provider(BaseHTTPRequestHandler):
    def reply(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Type": "application/json"}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        server, asked = self.server, urlsplit(self.path)
        if asked.path == "/authorization":
            server.asked = dict(parse_qsl(asked.query))
            answer = urlencode({"code": "once", "state": server.asked["state"]})
            self.reply({}, 302, Location=f"{server.asked['redirect_uri']}?{answer}")
        elif asked.path == "/userinfo":
            self.reply(server.claims)
        else:
            names = ("authorization", "token", "userinfo")
            pages = {f"{name}_endpoint": f"{server.url}/{name}" for name in names}
            self.reply(pages | {"issuer": server.url, "jwks_uri": f"{server.url}/keys"})

    def do_POST(self):
        server = self.server
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        proof = urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
        challenge = proof.decode().rstrip("=")
        if (form["client_secret"], challenge) != (SECRET, server.asked["code_challenge"]):
            return self.reply({"error": "invalid_client"}, 401)
        token = {"iss": server.url, "aud": CLIENT, "exp": time.time() + 60}
        token |= {"sub": server.claims["sub"]} | server.faults
        return self.reply({"access_token": "access", "id_token": jwt.encode(token, SECRET)})

    def log_message(self, *args):
        pass


@contextmanager
def running_provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.url, server.faults = f"http://127.0.0.1:{server.server_port}", {}
        server.env = {
            "CHARTSIFT_OIDC_URL": server.url,
            "CHARTSIFT_OIDC_CLIENT_ID": CLIENT,
            "CHARTSIFT_OIDC_CLIENT_SECRET": SECRET,
        }
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()
