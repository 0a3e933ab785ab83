SERVICE = "ado"
EXAMPLES = {
    "list_teams": {"include_members": True, "include_settings": True},
    "search_identities": {"query": "casey"},
    "list_work_item_types": {"type": "Bug"},
    "update_work_items": {"updates": [{"id": [43, 44], "iteration": "next"}]},
    "update_work_item_comment": {"id": 42, "comment_id": 42001, "text": "It takes three items"},
    "delete_work_item": {"id": 44},
}
