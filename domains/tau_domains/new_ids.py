"""Let a reference call name a record that an earlier call made, whose id nobody knows beforehand."""

import json
import re
from typing import Any

from tau_domains.database import Database
from tau_domains.task import Action

_NEW = re.compile(r"\{\{new\.([^{}]+)\}\}")


def names_new_ids(action: Action) -> bool:
    return bool(_NEW.search(json.dumps(action.arguments)))


def with_new_ids(action: Action, db: Database) -> Action:
    """Replace each `{{new.TABLE}}` in the arguments with the id of the record last added to that table."""

    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: filled(item) for key, item in value.items()}
        if isinstance(value, list):
            return [filled(item) for item in value]
        if isinstance(value, str) and "{{new." in value:
            return _NEW.sub(lambda found: db.newest(found[1]) or found[0], value)
        return value

    arguments = filled(action.arguments)
    return action if arguments == action.arguments else action.model_copy(update={"arguments": arguments})
