"""A pytest plug-in that points python-fido2's own device tests at the virtual key."""

import os
from pathlib import Path

from nestkey.device.virtual import VirtualKey


def pytest_plugin_registered(plugin, manager):
    if not hasattr(plugin, "DeviceManager"):
        return
    key = VirtualKey(Path(os.environ["VIRTUAL_KEY"]), Path(os.environ["VIRTUAL_KEY_FOLDER"]))
    manager.get_plugin("pytestconfig").add_cleanup(key.stop)

    def plug_in(_):
        key.restart()
        return key.device()

    plugin.DeviceManager._select = plugin.DeviceManager._reconnect_usb = plug_in
