import os
import shutil
import time

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

CHROMIUM_FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
CHROMIUM_FLAGS += ["--disable-background-networking", "--disable-component-update"]
LAPTOP = (1366, 768)


def on_path(*names):
    return next(filter(None, map(shutil.which, names)), None)


@pytest.fixture(scope="session", params=["chromium", "firefox"])
def driver(request):
    """Both programs are named, so that Selenium downloads nothing."""
    if request.param == "chromium":
        program, helper = on_path("chromium", "chromium-browser", "google-chrome"), on_path("chromedriver")
        options, service, start = webdriver.ChromeOptions(), webdriver.ChromeService, webdriver.Chrome
        as_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Chromium will not start so otherwise
        flags = CHROMIUM_FLAGS + ["--no-sandbox"] * as_root
    else:
        program, helper = on_path("firefox", "firefox-esr"), on_path("geckodriver")
        options, service, start = webdriver.FirefoxOptions(), webdriver.FirefoxService, webdriver.Firefox
        flags = ["-headless"]
    if not (program and helper):
        pytest.skip(f"no {request.param} with its driver on the PATH")
    options.binary_location = program
    for flag in flags:
        options.add_argument(flag)
    with start(options=options, service=service(helper)) as started:
        yield started


class Reader:
    """Uses a report with real clicks and keys."""

    def __init__(self, driver):
        self.driver = driver

    def open(self, page, size=LAPTOP):
        self.driver.set_window_size(*size)
        self.driver.get(page.as_uri())
        self.settle()

    def settle(self):
        self.driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.js(f"[...document.querySelectorAll({selector!r})].map((one) => one.textContent)")

    def js(self, expression):
        self.settle()
        # The page forbids eval, and Firefox hides its constants from the driver.
        return self.driver.execute_script(
            "const script = document.createElement('script'); script.text = arguments[0];"
            "delete document.documentElement.dataset.answer; document.head.append(script); script.remove();"
            "return JSON.parse(document.documentElement.dataset.answer)",
            f"document.documentElement.dataset.answer = JSON.stringify(({expression}) ?? null)",
        )

    def button(self, text):
        found = self.driver.find_elements(By.XPATH, f"//button[text()='{text}']")
        next(button for button in found if button.is_displayed()).click()
        self.settle()

    def actions(self):
        return webdriver.ActionChains(self.driver, duration=0)

    def click_at(self, selector, x, y):
        """In pixels from the element's corner."""
        element = self.find(selector)
        from_middle = round(x - element.rect["width"] / 2), round(y - element.rect["height"] / 2)
        self.actions().move_to_element_with_offset(element, *from_middle).perform()
        time.sleep(0.2)  # Plotly clicks what it has found under the pointer
        self.actions().click().perform()
        self.settle()


@pytest.fixture
def reader(driver):
    return Reader(driver)
