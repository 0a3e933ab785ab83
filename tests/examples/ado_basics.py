SERVICE = "ado"
EXAMPLES = {
    "ado_auth_status": {},
    "list_projects": {},
    "list_repos": {"project": "Fabrikam"},
    "list_work_items": {"type": "Bug", "state": "Active", "title_contains": "Checkout", "team": "Web"},
    "get_work_item": {"id": 42, "include_comments": True, "include_relations": True},
    "get_work_items": {"ids": "41,42"},
    "get_work_item_history": {"ids": "42"},
    "create_work_item": {"type": "Task", "title": "Retry refunds", "description": "Twice"},
    "update_work_item": {"id": 42, "state": "Active", "comment": "On it"},
    "list_pull_requests": {"repo": "web", "target_branch": "main"},
    "get_pull_request": {"id": 77},
    "list_pipelines": {},
    "list_pipeline_runs": {"pipeline": "Web CI"},
    "get_pipeline_run": {"run_id": 812},
    "run_pipeline": {"pipeline": "API", "branch": "release/4.2"},
    "wait_for_pipeline_run": {"run_id": 812, "timeout_seconds": 1},
}
