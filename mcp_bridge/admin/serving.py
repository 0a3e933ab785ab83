from django.core.wsgi import get_wsgi_application
from waitress.server import TcpWSGIServer

from mcp_bridge.errors import ToolError


class AdminServer:
    def __init__(self, port: int) -> None:
        try:
            self._server = TcpWSGIServer(get_wsgi_application(), host="127.0.0.1", port=port, threads=8)
        except OSError as error:
            raise ToolError(f"Cannot listen on port {port}: {error.strerror}. Choose another with --port.") from error
        self.url = f"http://127.0.0.1:{self._server.getsockname()[1]}/"

    def run(self) -> None:
        self._server.run()
