from typing import Any

from rest_framework.serializers import Serializer, ValidationError


def checked(kind: type[Serializer[Any]], given: Any) -> dict[str, Any]:
    """An API request's values. A misspelt option is an error, or it would silently not apply."""
    serializer = kind(data=given)
    serializer.is_valid(raise_exception=True)
    if unknown := set(given) - set(serializer.fields):
        raise ValidationError(dict.fromkeys(sorted(unknown), "There is no such option."))
    return dict(serializer.validated_data)
