SERVICE = "ado"
EXAMPLES = {
    "get_changesets": {"ids": "104,106", "include_work_items": True},
    "list_changesets": {"path": "$/Tailspin/Portal", "from_id": 104},
    "read_tfvc_file": {"path": "$/Tailspin/Portal/Invoice.cs"},
    "get_shelveset": {"name": "Rounding"},
    "search_code": {"query": "rounded", "repo": "web"},
    "search_work_items": {"query": "tax"},
    "search_wiki": {"query": "tax"},
    "get_build_definition": {"definition": "Legacy Portal", "project": "Tailspin", "include_revisions": True},
    "search_build_definitions": {"pattern": "configuration", "project": "Tailspin"},
    "list_wiki_pages": {"wiki": "Fabrikam.wiki"},
    "read_wiki_page": {"page": "/Tax rules"},
    "save_wiki_page": {"path": "/Refunds", "content": "Refund within 30 days.", "create": True},
}
