def count(number: int, noun: str) -> str:
    """'1 note', '2,500 notes'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
