"""An OpenID Connect provider on loopback, which signs in whoever the test says."""

import hashlib
import json
import ssl
import threading
import time
from base64 import urlsafe_b64encode
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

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
            answer = urlencode(server.answer | {"state": server.asked["state"]})
            self.reply({}, 302, Location=f"{server.asked['redirect_uri']}?{answer}")
        elif asked.path == "/userinfo":
            self.reply(server.claims, server.userinfo_status)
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
            return self.reply({"error": "invalid_client", "error_description": str(form)}, 401)
        if form["redirect_uri"] != server.asked["redirect_uri"]:
            return self.reply({"error": "invalid_grant"}, 400)
        token = {"iss": server.url, "aud": CLIENT, "exp": time.time() + 60}
        token |= {"sub": server.claims["sub"]} | server.faults
        return self.reply({"access_token": "access", "id_token": jwt.encode(token, SECRET)})

    def log_message(self, *args):
        pass


def use_private_ca(server, folder):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=Hospital")
    host = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    days = now - timedelta(1), now + timedelta(1)
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, *days)
    certificate = draft.add_extension(host, critical=False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (folder / "ca.pem").write_bytes(certificate.public_bytes(pem))
    (folder / "key").write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "ca.pem", folder / "key")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.url = server.url.replace("http:", "https:")
    server.ca = str(folder / "ca.pem")


@contextmanager
def running_provider(tls_folder=None):
    """With a folder, it speaks TLS, and only the file `ca` vouches for it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.url, server.faults = f"http://127.0.0.1:{server.server_port}", {}
        server.answer, server.userinfo_status = {"code": "once"}, 200
        if tls_folder:
            use_private_ca(server, tls_folder)
        server.env = {
            "CHARTSIFT_OIDC_URL": server.url,
            "CHARTSIFT_OIDC_CLIENT_ID": CLIENT,
            "CHARTSIFT_OIDC_CLIENT_SECRET": SECRET,
        }
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()
