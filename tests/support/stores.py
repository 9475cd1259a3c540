"""A shared cache on loopback that answers as a test tells it to."""

import contextlib
import http.server
import signal
import threading


@contextlib.contextmanager
def serving(answer):
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def respond(self):
            # The build hangs up on some answers, and DXC, once loaded in this process, dies of SIGPIPE.
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPIPE])
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            requests.append((self.command, self.client_address[1]))
            with contextlib.suppress(OSError):
                answer(self)

        do_GET = do_PUT = do_HEAD = respond  # noqa: N815

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}", requests
        server.shutdown()


def status(code, headers=""):
    return lambda handler: handler.wfile.write(f"HTTP/1.1 {code} X\r\nContent-Length: 0\r\n{headers}\r\n".encode())
