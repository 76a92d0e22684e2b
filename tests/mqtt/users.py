"""A users file and certificates, made as an operator makes them."""

import json
import subprocess

from mqtt.client import PATIENCE_S


class Users:
    def __init__(self, rig, path):
        self.rig, self.path = rig, path

    def command(self, name, *flags):
        return [self.rig.bin / "tanist", "mqtt", "add-user", name, "--users", self.path,
                *map(str, flags)]

    def try_add(self, name, *flags, password=None):
        line = f"{name}'s secret" if password is None else password
        return subprocess.run(self.command(name, *flags), input=f"{line}\r\nthe rest\n", text=True,
                              capture_output=True, timeout=PATIENCE_S)

    def add(self, name, *flags, password=None):
        done = self.try_add(name, *flags, password=password)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def read(self):
        return json.loads(self.path.read_text())["users"]

    def replace(self, text):
        """In one step, so that a gateway never sees half of it."""
        self.path.with_suffix(".new").write_text(text)
        self.path.with_suffix(".new").replace(self.path)

    def set(self, name, **members):
        self.replace(json.dumps({"users": [{**user, **members} if user["name"] == name else user
                                           for user in self.read()]}))

    def remove(self, name):
        self.replace(json.dumps({"users": [user for user in self.read() if user["name"] != name]}))


class Certificate:
    """For 127.0.0.1. Without an `issuer` it signs itself. Any of them may issue others."""

    def __init__(self, stem, name, issuer=None):
        self.path, self.key = stem.with_suffix(".crt"), stem.with_suffix(".key")
        signing = ["-CA", issuer.path, "-CAkey", issuer.key] if issuer else []
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                        "ec_paramgen_curve:P-256", "-noenc", "-subj", f"/CN={name}", "-addext",
                        "subjectAltName=IP:127.0.0.1", "-out", self.path, "-keyout", self.key,
                        # Python 3.13 trusts no issuer without it.
                        "-addext", "keyUsage=digitalSignature,keyCertSign",
                        *signing], check=True, capture_output=True)
