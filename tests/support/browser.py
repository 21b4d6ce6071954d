"""Drives a headless Chromium, for the tests of the HTML report and for scripts/screenshot."""

import contextlib
import json
import os
import shutil
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

# The browser itself must stay off the network too.
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --disable-dev-shm-usage --disable-smooth-scrolling --disable-lcd-text""".split()


def on_path(*names):
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        raise FileNotFoundError(f"{names[0]} is not on PATH; scripts/need-packages test installs it")
    return path


@contextlib.contextmanager
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = on_path("chromium", "chromium-browser", "google-chrome")
    # As root, it starts only without its sandbox.
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(service=Service(on_path("chromedriver")), options=options) as driver:
        yield Browser(driver)


class Browser:
    def __init__(self, driver):
        self.driver = driver
        self.urls = set()

    def set_screen(self, width, height, density):
        metrics = {"width": width, "height": height, "deviceScaleFactor": density, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def open(self, path, width=1280, height=1000, density=1, scheme="light"):
        self.set_screen(width, height, density)
        self.prefer(scheme)
        url = Path(path).resolve().as_uri()
        self.urls.add(url)
        self.driver.get(url)
        self.settle()

    def prefer(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def settle(self):
        """Returns once all that was due to be painted has been."""
        self.driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        """Of the elements that match and are shown."""
        shown = "[...document.querySelectorAll(arguments[0])].filter(each => each.checkVisibility())"
        return self.evaluate(f"{shown}.map(each => each.innerText.trim())", selector)

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def complaints(self):
        """Since the last call: all that the console got, and every request for more than the pages opened."""
        console = [entry["message"] for entry in self.driver.get_log("browser")]
        traffic = [json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")]
        requests = [each["params"]["request"]["url"] for each in traffic if each["method"] == "Network.requestWillBeSent"]
        return console + [url for url in requests if url not in self.urls and not url.startswith("data:")]
