"""Starting Chromium and Firefox under WebDriver, for the tests and the benchmarks of pages."""

import os
import shutil
from pathlib import Path
from typing import Any

# Browsers otherwise call home as they start. Neither can look up a name, so only 127.0.0.1 is within reach.
CHROMIUM_FLAGS = [
    *"--headless --disable-gpu --disable-quic --no-first-run --disable-sync --disable-smooth-scrolling".split(),
    *"--disable-background-networking --disable-component-update --disable-dev-shm-usage".split(),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),  # It does not start as root otherwise.
]
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "general.smoothScroll": False,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
}
PROGRAMS = {
    "chromium": (["chromium", "chromium-browser", "google-chrome"], "chromedriver"),
    "firefox": (["firefox-esr", "firefox"], "geckodriver"),
}


def launch(name: str, downloads: Path) -> Any:
    """None if the browser or its driver is not on PATH. Selenium is told where both are, so it downloads neither."""
    from selenium import webdriver

    programs, driver = PROGRAMS[name]
    program, driver = next(filter(None, map(shutil.which, programs)), None), shutil.which(driver)
    if not (program and driver):
        return None
    if name == "chromium":
        options, start, service = webdriver.ChromeOptions(), webdriver.Chrome, webdriver.ChromeService
        options.arguments.extend(CHROMIUM_FLAGS)
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    else:
        options, start, service = webdriver.FirefoxOptions(), webdriver.Firefox, webdriver.FirefoxService
        options.add_argument("--headless")
        options.preferences.update(FIREFOX_PREFERENCES | {"browser.download.dir": str(downloads)})
    options.binary_location, options.enable_bidi = program, True
    return start(options, service(driver))
