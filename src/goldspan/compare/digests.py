"""The hash by which golds are paired: the store's digest, as it would be with no tags."""

from hashlib import sha256

import orjson

from goldspan.store import Store
from goldspan.store.database import query

_TAGGED = """
    select digest, gold_id, input, input_is_json, expected, answerable, evidence
    from golds where dataset = ? and dataset_version = ? and len(tags) > 0"""


def without_tags(store: Store, dataset: str, version: str) -> dict[str, str]:
    """Map the stored digest of each tagged gold to its digest without tags. Baseline files hold the latter."""
    found = {}
    for digest, gold_id, text, is_json, expected, answerable, evidence in query(store, _TAGGED, [dataset, version])[1]:
        placed = [(piece["doc"], piece["quote"], piece["grade"]) for piece in orjson.loads(evidence)]
        asked = orjson.loads(text) if is_json else text
        content = [gold_id, asked, expected and orjson.loads(expected), [], answerable, placed]
        found[digest] = sha256(orjson.dumps(content, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]
    return found
