from tau_domains import Database, Domain, Refusal, tool

FORMAT_VERSION = 1


@tool(writes=True)
def set_speed(db: Database, line: str, speed: int) -> str:
    """Set a line's speed."""
    if line not in db["lines"]:
        raise Refusal("Line not found")
    db["lines"][line]["speed"] = speed
    return "Done"


@tool(writes=True, side="customer")
def switch_router(db: Database, line: str, on: bool) -> str:
    """Switch your router on or off."""
    db["lines"][line]["on"] = on
    return "Done"


@tool(writes=True, side="task")
def slow_down(db: Database, line: str, speed: int) -> str:
    """Make a line slow."""
    if line not in db["lines"]:
        raise Refusal("Line not found")
    db["lines"][line]["speed"] = speed
    return "Done"


@tool(side="task")
def measured_speed(db: Database, line: str) -> int:
    """The speed that a customer gets."""
    return db["lines"][line]["speed"] if db["lines"][line]["on"] else 0


domain = Domain(name="broadband", tools=[set_speed, switch_router, slow_down, measured_speed])
