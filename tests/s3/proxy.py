"""A loopback proxy in front of the S3 server, which fails when it is told to."""

import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Relay(BaseHTTPRequestHandler):
    """Asks `server.fault(method, path)` what to do with each request.

    None relays it, "cut" hangs up first, "lose reply" hangs up after the server has acted,
    "half reply" hangs up within the body, and (status, code) answers in the server's place.
    """

    protocol_version = "HTTP/1.1"

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.close_connection = True
        fault = self.server.fault(self.command, self.path)
        if fault == "cut":
            return
        if isinstance(fault, tuple):
            status, data = fault[0], f"<Error><Code>{fault[1]}</Code></Error>".encode()
            headers = [("Content-Length", len(data))]
        else:
            with closing(HTTPConnection(self.server.upstream)) as upstream:
                upstream.request(self.command, self.path, body, dict(self.headers))
                reply = upstream.getresponse()
                status, headers, data = reply.status, reply.getheaders(), reply.read()
        if fault == "lose reply":
            return
        self.send_response_only(status)
        for name, value in [*headers, ("Connection", "close")]:
            if name != "Transfer-Encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data[: len(data) // 2] if fault == "half reply" else data)

    do_GET = do_PUT = do_POST = do_DELETE = relay


class Proxy(ThreadingHTTPServer):
    def __init__(self, endpoint):
        super().__init__(("127.0.0.1", 0), Relay)
        self.upstream = endpoint.removeprefix("http://")
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.mend()

    def mend(self):
        self.fault = lambda method, path: None

    def once(self, fault, method, within=""):
        """Fail the next such request. The list that is returned empties when it has."""
        pending = [fault]
        self.fault = lambda *request: (
            pending.pop() if pending and request[0] == method and within in request[1] else None
        )
        return pending


@contextmanager
def running_proxy(endpoint):
    with Proxy(endpoint) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
