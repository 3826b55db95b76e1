"""The test site's page, in any browser that can run a script."""

import time


class Page:
    def __init__(self, run):
        self.run = run
        self.settle()

    def text(self, id):
        return self.run(f"return document.getElementById('{id}').innerText")

    def settle(self, meanwhile=lambda: None):
        """Wait for the page's action to end, and give its status line."""
        deadline = time.monotonic() + 120
        while self.run("return document.querySelector('main')?.ariaBusy") != "false":
            assert time.monotonic() < deadline, self.text("status")
            meanwhile()
            time.sleep(0.1)
        return self.text("status")

    def click(self, selector):
        self.run(f"document.querySelector(`{selector}`).click()")

    def press(self, button, name=None, algorithm=None, **options):
        if name is not None:
            self.run(f"document.getElementById('name').value = {name!r}")
        if algorithm:
            self.click(f'input[value="{algorithm}"]')
        self.click(button)
        return self.settle(**options)

    def registers_and_logs_in(self, algorithm, **options):
        status = self.press("#register", algorithm, algorithm, **options)
        if "cannot do" in status:
            return False
        assert status == f"Registered with {algorithm}.", status
        self.press("#logout")
        assert self.press("#login") == f"Logged in with {algorithm}."
        assert "verified" in self.text("halves") and "failed" not in self.text("halves")
        self.press("#logout")
        return True
