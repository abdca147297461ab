"""The demo's console, which runs in the background until `mednet down`."""

import time
from contextlib import suppress

import psutil

from ...store.access import HOST, free_port
from ...store.errors import SiteError
from ...store.keys import add_key, revoke_key
from ...store.ownership import listening_ports
from ...store.servers.background import background_log, start_in_background
from ...store.site import Site

PORT = 8750  # not the API's usual one, which stays free for a `mednet serve` of the user's own
KEY_NAME = "demo"


class DemoConsole:
    def __init__(self, site: Site) -> None:
        self._site, self._port = site, free_port(PORT)
        self._child = start_in_background(site.home, "serve", f"--host={HOST}", f"--port={self._port}")

    def address(self) -> str:
        """Waits until it listens."""
        while self._child.returncode is None:
            with suppress(psutil.NoSuchProcess):
                if self._port in (listening_ports(psutil.Process(self._child.pid)) or ()):
                    return f"http://{HOST}:{self._port}/"
            time.sleep(0.1)
        raise SiteError(f"The console did not start; see {background_log(self._site.home)}.")

    def new_key(self) -> str:
        with suppress(SiteError):  # that of an earlier demo cannot be shown again
            revoke_key(self._site, KEY_NAME)
        return add_key(self._site, KEY_NAME, "editor")
