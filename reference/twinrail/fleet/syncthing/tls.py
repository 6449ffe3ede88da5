"""Syncthing's API over HTTPS. It lies apart, since loading `ssl` takes longer than a whole write."""

from __future__ import annotations

import socket
import ssl

from twinrail import quick
from twinrail.fleet.syncthing.api import SyncthingApi


class TlsApi(SyncthingApi):
    usual_port = 443
    # Closing with TLS records unread resets the connection, and the request may be lost with it.
    may_hang_up = False

    def _prepared(self, connection: quick.socket.socket, address: str) -> quick.socket.socket:
        """Syncthing signs its own certificate. That is taken on loopback, where nobody can be in between."""
        context, timeout_s = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), connection.gettimeout()
        if address == "::1" or address.startswith("127."):
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        else:
            context.load_default_certs()
        with socket.socket(fileno=connection.detach()) as plain:
            plain.settimeout(timeout_s)
            return context.wrap_socket(plain, server_hostname=self._host)
