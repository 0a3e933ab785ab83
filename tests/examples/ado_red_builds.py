SERVICE = "ado"
EXAMPLES = {
    "read_pipeline_log": {"run_id": 812, "step": "Unit tests", "tail": 10},
    "get_test_results": {"run_id": 812},
    "download_artifact": {"run_id": 812, "name": "drop"},
    "list_approvals": {"mine": True},
    "approve_pipeline_run": {"run_id": 790, "stage": "Publish"},
    "update_pipeline_run": {"run_id": 812, "action": "retry"},
    "save_pipeline": {"pipeline": "Nightly", "name": "Every night"},
}
