"""A shop that tells its release and its machine, and shows /orders only to a client with the key."""
import hmac
import os
import socket
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

RELEASE = "1"
KEY = Path("/etc/shop/shop.conf").read_text().removeprefix("key=").removesuffix("\n")


class Shop(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/orders" and not hmac.compare_digest(self.headers.get("X-Key", "").encode(), KEY.encode()):
            self.send_error(403)
            return
        body = f"release {RELEASE} on {socket.gethostname()}\n".encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_request(self, *_):
        pass


ThreadingHTTPServer(("", int(os.environ["PORT"])), Shop).serve_forever()
