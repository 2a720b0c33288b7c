"""The far end of a webhook."""

import hmac
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer


class Receiver(HTTPServer):
    """It checks signatures as docs/lab.md says to, and refuses the first `outages` messages."""

    def __init__(self, secret):
        super().__init__(("127.0.0.1", 0), Handler)
        self.secret, self.outages, self.refused, self.messages = secret, 0, [], []
        self.url = f"http://127.0.0.1:{self.server_port}/hook-path-is-secret"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def about(self, topic):
        return [message for message in self.messages if message["topic"] == topic]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        signed = self.headers["Inferfarm-Timestamp"].encode() + b"." + body
        genuine = (
            self.headers["Inferfarm-Signature"]
            == f"sha256={hmac.digest(server.secret.encode(), signed, 'sha256').hex()}"
        )
        taken = genuine and len(server.refused) >= server.outages
        (server.messages if taken else server.refused).append(json.loads(body))
        self.send_response(204 if taken else 503)
        self.end_headers()

    def log_message(self, *_):
        pass
