SERVICE = "ado"
EXAMPLES = {
    "wait_for_pull_request": {"id": 70},
    "add_pull_request_comment": {"id": 77, "path": "src/tax.py", "line": 12, "text": "Is rate ever a float?"},
    "get_pull_request_diff": {"id": 77},
    "get_pull_request_checks": {"id": 77},
    "create_pull_request": {"repo": "web", "source_branch": "receipt", "title": "Print receipts", "work_items": "42"},
    "update_pull_request": {"id": 79, "draft": False, "add_labels": "refunds"},
    "update_pull_request_thread": {"id": 77, "thread_id": 7701, "status": "fixed"},
    "vote_pull_request": {"id": 77, "vote": "wait_for_author"},
    "complete_pull_request": {"id": 78, "expected_commit": "c6535efe10", "merge_strategy": "squash"},
    "list_branches": {"repo": "web", "include_stats": True},
    "read_repo_file": {"repo": "web", "path": "src/tax.py"},
    "list_commits": {"repo": "web", "path": "src"},
    "get_commit": {"repo": "web", "commit": "fix/rounding", "include_diff": True},
    "create_branch": {"repo": "web", "name": "fix/totals"},
}
