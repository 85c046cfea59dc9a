"""The option with which CI proves that no test was skipped for lack of data or a program."""

import pytest

# These skips depend on the machine or on scikit-learn, and no installation step prevents them.
ALLOWED_SKIP_REASONS = ("SCIPY_ARRAY_API", "BLAS has one thread")


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="fail if a test is skipped")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or not session.config.getoption("--fail-on-skip"):
        return
    for report in reporter.stats.get("skipped", []):
        if not any(reason in str(report.longrepr) for reason in ALLOWED_SKIP_REASONS):
            reporter.write_line(f"--fail-on-skip: {report.nodeid} was skipped", red=True)
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
