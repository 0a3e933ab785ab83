import pytest

pytest_plugins = [
    "tests.support.database",
    "tests.support.network",
    "tests.support.processes",
    "tests.support.ado",
    "tests.support.teams",
    "tests.support.entra",
    "tests.support.proxy",
    "tests.support.waits",
    "tests.support.approvals",
    "tests.support.leaks",
]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Some tests log half a character on purpose, which a parallel run cannot send back in its report."""
    report = yield
    report.sections = [(name, text.encode(errors="backslashreplace").decode()) for name, text in report.sections]
    return report
