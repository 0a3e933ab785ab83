import re

import pytest

pytestmark = pytest.mark.usefixtures("open_gates")

REGRESSIONS = "Shared Queries/Triage/Regressions"
TASKS = "SELECT [System.Id] FROM WorkItems WHERE [System.WorkItemType] = 'Task' AND [System.Id] < 50"


def ids(result):
    return [item["id"] for item in result["workItems"]]


def paths(result):
    return [row["path"] for row in result["queries"]]


def test_listing_marks_folders_that_it_did_not_open(call):
    shallow = call("list_queries", depth=1)["queries"]

    assert {"path": "Shared Queries/Triage", "folder": True, "unopened": True} in shallow
    assert paths(call("list_queries", query="Shared Queries/Triage"))[0] == REGRESSIONS
    assert paths(call("list_queries", search="regr")) == [REGRESSIONS]
    assert paths(call("list_queries", search="regr", query="My Queries")) == []
    assert "A path starts with" in call.fails("list_queries", query="Shared Queries/Nothing")


def test_query_runs_by_path_name_or_link(call):
    saved = call("list_queries", query=REGRESSIONS)
    assert "CONTAINS 'regression'" in saved["wiql"]

    for query in (REGRESSIONS, "regressions", saved["webUrl"]):
        result = call("run_query", query=query, limit=2)
        assert (ids(result), result["hasMore"]) == ([42, 104], True)
    assert result["otherColumns"] == ["Microsoft.VSTS.Common.Severity"]
    assert "is a folder" in call.fails("run_query", query="Shared Queries/Triage")


def test_tree_and_one_hop_queries_give_their_links(call):
    assert call("run_query", query="Feature tree")["links"] == [[40, 41], [41, 42], [41, 43], [41, 44]]
    assert call("run_query", query="Story tasks", fields="title")["links"] == [[41, 43], [41, 44]]


def test_create_edit_rename_and_move(call):
    call("save_query", query="Shared Queries/R&D 100%", create=True, folder=True)
    call("save_query", query="My Queries/Tasks", create=True, wiql=TASKS)
    assert ids(call("run_query", query="My Queries/Tasks")) == [43, 44]

    moved = call(
        "save_query",
        query="My Queries/Tasks",
        name="First task",
        wiql=TASKS.replace("50", "44"),
        move_to="Shared Queries/R&D 100%",
    )

    assert moved["path"] == "Shared Queries/R&D 100%/First task"
    assert ids(call("run_query", query=moved["path"])) == [43]
    assert call("save_query", query=moved["id"], name="First task")["unchanged"]
    assert "TF51006" in call.fails("save_query", query=moved["id"], wiql="SELECT")


def test_deleted_folder_comes_back_with_what_it_held(call):
    preview = call("delete_query", query="Shared Queries/Triage", preview=True)
    assert REGRESSIONS in [change["name"] for change in preview["changes"]]

    id = re.search(r"query=(\S+)", call("delete_query", query="Shared Queries/Triage")["undo"])[1]

    assert "GUID" in call.fails("run_query", query=REGRESSIONS)
    assert id in [row.get("id") for row in call("list_queries", include_deleted=True)["queries"]]
    call("save_query", query=id, undelete=True)
    assert ids(call("run_query", query=REGRESSIONS))[0] == 42


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("save_query", {"query": "Shared Queries", "name": "Ours"}, "root folder"),
        ("delete_query", {"query": "My Queries"}, "root folder"),
        ("delete_query", {"query": "Regressions"}, "no saved query"),
        ("delete_query", {"query": "Shared Queries/../../workitems/42"}, "cannot be used"),
        ("save_query", {"query": "Shared Queries/Typo", "wiql": TASKS}, "no saved query"),
        ("save_query", {"query": REGRESSIONS, "create": True, "wiql": TASKS}, "already exists"),
        ("save_query", {"query": "Tasks", "create": True, "wiql": TASKS}, "whole path"),
        ("save_query", {"query": "My Queries/Empty", "create": True}, "either wiql or folder"),
        ("save_query", {"query": "Shared Queries/Triage", "move_to": "Shared Queries/Triage"}, "into itself"),
        ("save_query", {"query": "Shared Queries/Triage", "wiql": TASKS}, "is a folder"),
    ],
)
def test_change_that_cannot_be_meant_sends_nothing(call, sandbox, tool, arguments, message):
    assert message in call.fails(tool, **arguments)
    assert sandbox.writes == []
