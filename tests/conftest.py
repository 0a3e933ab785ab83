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
