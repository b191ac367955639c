# These files are joined into one program, which runs as the server's account. commands.py lists what the scripts call.
import base64
import contextlib
import glob
import hashlib
import http.client
import json
import os
import re
import shlex
import shutil
import signal
import ssl
import subprocess
import sys
import threading
import time
import urllib.parse

import psycopg2
import psycopg2.extensions

HOME = os.path.normpath(os.environ["NODE_HOME"])
DATA = HOME + "/data"
os.chdir(HOME)
for variable in [name for name in os.environ if name.startswith(("PG", "PATRONI"))]:
    del os.environ[variable]


class Refusal(Exception):
    pass


# What a part of the cluster that is down or busy can cause.
TROUBLE = (Refusal, OSError, http.client.HTTPException, psycopg2.Error)


def param(name):
    return os.environ["PARAM_" + name.upper().replace("-", "_")]


def json_param(name):
    return json.loads(param(name))


ME = param("node")
PATIENCE = int(param("peer_wait"))


def read(path):
    try:
        with open(path) as file:
            return file.read()
    except FileNotFoundError:
        return None


def write(path, text):
    with open(path + ".new", "w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    os.replace(path + ".new", path)


def remove(path):
    with contextlib.suppress(FileNotFoundError):
        os.remove(path)


def tail(path, start=0, lines=15):
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
        file.seek(max(start, os.path.getsize(path) - 20000))
        return "\n".join(file.read().decode(errors="replace").splitlines()[-lines:])
    return ""


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


def run(*words, stdin=""):
    done = subprocess.run(words, input=stdin, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode != 0:
        raise Refusal(done.stdout.strip())
    return done.stdout


def wait(problem, attempt, seconds=PATIENCE):
    """Returns the first result of attempt that is true."""
    deadline = time.monotonic() + seconds
    while True:
        cause = ""
        try:
            if result := attempt():
                return result
        except TROUBLE as error:
            cause = str(error).strip() + "\n"
        if time.monotonic() > deadline:
            raise Refusal(cause + problem)
        time.sleep(0.25)


def host_port(address, port):
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


def https(method, url, body=None, timeout=4):
    """Asks etcd or Patroni, and returns the status and the text."""
    context = ssl.create_default_context(cafile="authority.pem")
    context.load_cert_chain("identity.pem", "identity.key")
    target = urllib.parse.urlsplit(url)
    with contextlib.closing(http.client.HTTPSConnection(target.hostname, target.port, timeout=timeout, context=context)) as connection:
        connection.request(method, target.path, None if body is None else json.dumps(body))
        response = connection.getresponse()
        return response.status, response.read().decode()


def superuser_password():
    return digest("postgres " + (os.environ.get("CLUSTER_KEY") or read("cluster.key").strip()))


# No setting of the user's may stop these sessions or log their secrets. Nor do they wait for a standby, since there may be none yet.
SESSION = " ".join("-c" + setting for setting in (
    r"default_transaction_isolation=read\ committed", "default_transaction_read_only=off", "statement_timeout=0", "lock_timeout=0",
    "idle_session_timeout=0", "synchronous_commit=local", "log_statement=none", "log_min_error_statement=panic", "log_min_duration_statement=-1",
    "log_min_duration_sample=-1", "log_transaction_sample_rate=0", "pg_stat_statements.track_utility=off", "search_path=pg_catalog"))


class Session(contextlib.AbstractContextManager):
    """A superuser's connection, by default to this node."""

    def __init__(self, host=HOME, port=None, **more):
        self.connection = psycopg2.connect(host=host, port=port or param("port"), user="postgres", dbname="postgres", options=SESSION,
                                           connect_timeout=5, keepalives_idle=10, keepalives_interval=5, keepalives_count=3, **more)
        self.connection.autocommit = True

    def __call__(self, statement, *values):
        """Returns the first column of the result."""
        with self.connection.cursor() as cursor:
            cursor.execute(statement, values or None)
            return [row[0] for row in cursor] if cursor.description else []

    def __exit__(self, *_):
        self.connection.close()

    def writable(self):
        return self("SELECT NOT pg_is_in_recovery()")[0]

    def shell(self, script):
        """Runs a script on that server's machine, in its node's directory."""
        self("COPY (SELECT %s) TO PROGRAM 'cd .. && base64 -d | sh -e'", base64.b64encode(script.encode()).decode())
