"""Drives a headless Firefox. Debian has no geckodriver, so Selenium's commands go straight to Marionette."""

import contextlib
import json
import socket
import subprocess
import tempfile
from pathlib import Path

from browser import Browser, on_path
from selenium.common.exceptions import WebDriverException
from selenium.webdriver import Remote
from selenium.webdriver.firefox.options import Options
from tools import eventually

COMMANDS = {
    "newSession": "NewSession", "get": "Navigate", "w3cExecuteScript": "ExecuteScript", "w3cExecuteScriptAsync": "ExecuteAsyncScript",
    "findElement": "FindElement", "findElements": "FindElements", "clickElement": "ElementClick", "sendKeysToElement": "ElementSendKeys",
    "getElementRect": "GetElementRect", "getElementText": "GetElementText", "getTitle": "GetTitle", "actions": "PerformActions",
    "getElementProperty": "GetElementProperty", "setWindowRect": "SetWindowRect", "w3cGetActiveElement": "GetActiveElement",
    "clearElement": "ElementClear", "getElementValueOfCssProperty": "GetElementCSSValue", "screenshot": "TakeScreenshot",
}  # fmt: skip

# The browser itself must stay off the network, so all of its requests go to a proxy that is not there.
PREFERENCES = {"marionette.port": 0, "network.proxy.type": 1, "network.dns.disabled": True, "general.smoothScroll": False}
PREFERENCES |= {f"network.proxy.{scheme}{part}": value for scheme in ("http", "ssl") for part, value in (("", "0.0.0.0"), ("_port", 0))}
PREFERENCES |= {"network.captive-portal-service.enabled": False, "network.connectivity-service.enabled": False, "ui.useOverlayScrollbars": 1}


class Marionette:
    """Each message is its length, a colon and JSON."""

    def __init__(self, port):
        self.stream = socket.create_connection(("127.0.0.1", port), timeout=240).makefile("rwb")
        self.receive()

    def receive(self):
        size = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        return json.loads(self.stream.read(int(size)))

    def send(self, command, parameters):
        message = json.dumps([0, 1, command, parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        if error:
            raise WebDriverException(f"{error['error']}: {error['message']}")
        return result

    def execute(self, command, parameters):
        result = self.send(f"WebDriver:{COMMANDS[command]}", {} if command == "newSession" else parameters)
        return result if isinstance(result, dict) and "value" in result else {"value": result}


@contextlib.contextmanager
def firefox():
    with tempfile.TemporaryDirectory(prefix="kymo-firefox-") as profile:
        Path(profile, "user.js").write_text("".join(f"user_pref({json.dumps(key)}, {json.dumps(value)});\n" for key, value in PREFERENCES.items()))
        command = [on_path("firefox-esr", "firefox"), "--headless", "--marionette", "--remote-allow-system-access", "--offline", "--no-remote", "--profile", profile]
        with subprocess.Popen(command, env={"HOME": profile, "PATH": "/usr/bin:/bin"}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            try:
                port = Path(profile, "MarionetteActivePort")
                marionette = Marionette(int(eventually(lambda: port.exists() and port.read_text(), 180)))
                yield Firefox(Remote(marionette, options=Options()), marionette)
                marionette.send("Marionette:Quit", {})
                process.wait(60)
            finally:
                process.kill()


class Firefox(Browser):
    def __init__(self, driver, marionette):
        super().__init__(driver)
        self.marionette = marionette

    def as_browser(self, script):
        self.marionette.send("Marionette:SetContext", {"value": "chrome"})
        try:
            return self.driver.execute_script(script)
        finally:
            self.marionette.send("Marionette:SetContext", {"value": "content"})

    def set_screen(self, width, height, density):
        self.as_browser(f"""const browser = gBrowser.selectedBrowser;
            browser.style.cssText = "min-width: {width}px; max-width: {width}px; min-height: {height}px; max-height: {height}px";
            browser.browsingContext.overrideDPPX = {density};""")

    def prefer(self, scheme):
        self.as_browser(f"gBrowser.selectedBrowser.browsingContext.prefersColorSchemeOverride = '{scheme}'")

    def complaints(self):
        """The page's policy turns a request into a message on the console."""
        return self.as_browser("""const messages = Services.console.getMessageArray().filter(each => String(each).includes('"file:'));
            Services.console.reset();
            return messages.map(String)""")
