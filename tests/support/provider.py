"""A small OpenID Connect provider on loopback. It is strict with its client, and can be told to go wrong.

It signs with `cryptography` itself, so that Authlib is not checked against Authlib.
"""

import hashlib
import json
import secrets
import threading
import time
from base64 import b64encode, urlsafe_b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

CLIENT_ID, CLIENT_SECRET = "console", "hush-hush"
LOGIN_FORM = (
    '<link rel="icon" href="data:,"><h1>Hospital</h1><form method="post"><button>Log in</button></form>'
)


def encoded(value):
    raw = value if isinstance(value, bytes) else json.dumps(value).encode()
    return urlsafe_b64encode(raw).decode().rstrip("=")


class SigningKey:
    def __init__(self):
        self.id, self._key = secrets.token_hex(4), rsa.generate_private_key(65537, 2048)

    def sign(self, message):
        return self._key.sign(message, padding.PKCS1v15(), hashes.SHA256())

    def published(self):
        modulus = self._key.public_key().public_numbers().n.to_bytes(256)
        return {"kty": "RSA", "kid": self.id, "e": "AQAB", "n": encoded(modulus)}


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.issuer = f"http://localhost:{self.server_port}"  # to a browser, another site than 127.0.0.1
        self.key, self.redirect_uri, self.secrets, self._codes = SigningKey(), None, [CLIENT_SECRET], {}
        self.behave()

    def behave(self, claims=(), metadata=(), header=(), sign=None, callback=(), userinfo=(), replies=()):
        """Each argument replaces what a good provider would say. `replies` has a status and body by path."""
        self.claims, self.metadata, self.header, self.sign = dict(claims), dict(metadata), dict(header), sign
        self.callback, self.userinfo, self.replies = dict(callback), dict(userinfo), dict(replies)

    def discovery(self):
        paths = {
            "authorization_endpoint": "login",
            "token_endpoint": "token",
            "userinfo_endpoint": "userinfo",
        }
        urls = {name: f"{self.issuer}/{path}" for name, path in (paths | {"jwks_uri": "keys"}).items()}
        algorithms = {"id_token_signing_alg_values_supported": ["RS256", "HS256", "none"]}
        return {"issuer": self.issuer, **urls, **algorithms, **self.metadata}

    def way_back(self, asked):
        wanted = {"client_id": CLIENT_ID, "redirect_uri": self.redirect_uri, "code_challenge_method": "S256"}
        assert wanted.items() <= asked.items() and "openid" in asked["scope"].split(), asked
        self._codes[code := self._secret()] = asked
        return f"{self.redirect_uri}?{urlencode({'code': code, 'state': asked['state']} | self.callback)}"

    def tokens(self, form, authorization):
        if self.metadata.get("token_endpoint_auth_methods_supported") == ["client_secret_post"]:
            is_client = form.get("client_secret") == CLIENT_SECRET
        else:
            is_client = (
                authorization == "Basic " + b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode()
            )
        asked = self._codes.pop(form["code"], {})
        challenge = encoded(hashlib.sha256(form["code_verifier"].encode()).digest())
        shown = {"code_challenge": challenge, "redirect_uri": form["redirect_uri"]}
        if not (is_client and shown.items() <= asked.items()):
            return 400, {"error": "invalid_grant", "error_description": str(form)}
        self.secrets += [form["code_verifier"], id_token := self._id_token(asked["nonce"])]
        return 200, {"token_type": "Bearer", "access_token": self._secret(), "id_token": id_token}

    def _id_token(self, nonce):
        now = int(time.time())
        claims = {
            "iss": self.issuer,
            "aud": CLIENT_ID,
            "sub": "u1",
            "nonce": nonce,
            "iat": now,
            "exp": now + 600,
        }
        claims = {name: value for name, value in (claims | self.claims).items() if value is not None}
        message = f"{encoded({'alg': 'RS256', 'kid': self.key.id} | self.header)}.{encoded(claims)}"
        return f"{message}.{encoded((self.sign or self.key.sign)(message.encode()))}"

    def _secret(self):
        self.secrets.append(secrets.token_hex(16))
        return self.secrets[-1]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, url = self.server, urlsplit(self.path)
        asked = dict(parse_qsl(url.query))
        is_logged_in = "logged_in" in self.headers.get("Cookie", "") and asked.get("prompt") != "login"
        if url.path in provider.replies:
            self._reply(*provider.replies[url.path])
        elif url.path == "/.well-known/openid-configuration":
            self._reply(200, provider.discovery())
        elif url.path == "/keys":
            self._reply(200, {"keys": [provider.key.published()]})
        elif url.path == "/userinfo" and self.headers["Authorization"].split()[1] in provider.secrets:
            self._reply(200, {"sub": "u1"} | provider.userinfo)
        elif url.path == "/token":
            form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
            self._reply(*provider.tokens(form, self.headers["Authorization"]))
        elif is_logged_in or self.command == "POST":
            self._reply(303, "", {"Location": provider.way_back(asked), "Set-Cookie": "logged_in=1"})
        else:
            self._reply(200, LOGIN_FORM)

    do_POST = do_GET

    def _reply(self, status, body, headers=()):
        if status is None:  # hangs up
            return
        self.send_response(status)
        kind = "text/html" if isinstance(body, str) else "application/json"
        for name, value in {"Content-Type": kind, **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *_):
        pass


@contextmanager
def running_provider():
    with Provider() as provider:
        threading.Thread(target=provider.serve_forever, args=[0.05], daemon=True).start()
        yield provider
        provider.shutdown()
