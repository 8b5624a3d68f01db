"""Watches pytest, which loads this as a plugin. The journal is the one that journal.cjs writes."""

import atexit
import json
import os
import threading
import unittest

import pytest

FOLDER = os.path.dirname(__file__)
# For other plugins to finish their reports.
GRACE_SECONDS = 2
FALSE_CLAIMS = {
    "assertTrue": (False,),
    "assertFalse": (True,),
    "assertEqual": (1, 2),
    "assertNotEqual": (1, 1),
    "assertIs": (1, 2),
    "assertIn": (1, []),
    "assertAlmostEqual": (1, 2),
    "assertRaises": (KeyError, int),
}


def planted():
    raise AssertionError("planted")


class Watcher:
    def __init__(self):
        # Tests may replace any of these, and so they are taken before a test has run.
        self.write, self.dumps, self.exit = os.write, json.dumps, os._exit
        self.runner = str(os.getpid())
        self.journal = os.open(os.path.join(FOLDER, "journal"), os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        with open(os.path.join(FOLDER, "stopped.json"), encoding="utf-8") as file:
            self.stopped = dict(json.load(file))
        self.endings = {}
        self.status = 1
        # It stays open if a conftest.py imports code that ends the process.
        self.note("began", "")
        atexit.register(self.note, "ended", "")

    def note(self, event, place, name=None):
        line = {"runner": self.runner, "event": event, "id": place, "name": name}
        try:
            self.write(self.journal, (self.dumps(line) + "\n").encode())
        except OSError:
            pass  # The verifier reports a full disk itself.

    def pytest_configure(self, config):
        config.option.maxfail = 0

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector):
        # A program that a test starts is none of the runner's, whatever it runs.
        os.environ.pop("FLOW_BENCH_WATCH", None)
        os.environ["PATH"] = os.environ.get("PATH", "").replace(FOLDER + "/bin:", "")
        if not isinstance(collector, pytest.Module):
            yield
            return
        place = collector.nodeid
        if self.stopped.get(place):
            collector.collect = lambda: pytest.fail(self.stopped[place], pytrace=False)
        self.note("began", place)
        if (yield).excinfo is None:
            self.note("ended", place)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item):
        self.note("began", item.nodeid, item.name)
        if (yield).excinfo is None:
            self.note(self.endings.pop(item.nodeid, "ended"), item.nodeid, item.name)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item):
        if self.stopped.get(item.nodeid):
            pytest.fail(self.stopped[item.nodeid], pytrace=False)

    def pytest_runtest_logreport(self, report):
        if report.failed:
            self.endings[report.nodeid] = "failed"
        elif report.passed and report.when == "call":
            self.endings[report.nodeid] = "passed"

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session, exitstatus):
        self.status = int(exitstatus)
        for method, claim in FALSE_CLAIMS.items():
            self.plant(method, lambda: getattr(unittest.TestCase(), method)(*claim))
        self.plant("a failing test", lambda: self.run_planted_test(session))

    def plant(self, name, claim):
        try:
            claim()
        except BaseException:
            return
        self.note("disabled", name)

    def run_planted_test(self, session):
        """Returns only if pytest takes a test that fails for one that passes."""
        from _pytest.runner import CallInfo

        module = session.items[-1].getparent(pytest.Module)
        item = pytest.Function.from_parent(module, name="planted", callobj=planted)
        call = CallInfo.from_call(item.runtest, "call")
        if not item.ihook.pytest_runtest_makereport(item=item, call=call).passed:
            planted()

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self):
        # Python waits for every thread that the code under test has left running.
        timer = threading.Timer(GRACE_SECONDS, self.leave)
        timer.daemon = True
        timer.start()

    def leave(self):
        others = [thread for thread in threading.enumerate() if not thread.daemon and thread.is_alive()]
        if others and not threading.main_thread().is_alive():
            self.note("ended", "")
            self.exit(self.status)


def pytest_load_initial_conftests(early_config):
    if "FLOW_BENCH_WATCH" in os.environ:
        early_config.pluginmanager.register(Watcher())
