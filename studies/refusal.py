class Refusal(Exception):
    """Why something was not done, in words for the user. It never quotes patient data."""
