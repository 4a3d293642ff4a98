"""What the API's views share."""

from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.generics import GenericAPIView
from rest_framework.pagination import PageNumberPagination
from rest_framework.response import Response

from studies.models import Study
from studies.permissions import Access, Action, authorise, signed_in


class Paging(PageNumberPagination):
    page_size, page_size_query_param, max_page_size = 100, "page_size", 1000


class TokenScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class, name = "studies.tokens.HashedTokenAuthentication", "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "apiKey", "in": "header", "name": "Authorization", "description": "Token …"}


class View(GenericAPIView[Any]):
    pagination_class = Paging

    def access(self, action: Action = Action.MANAGE) -> Access:
        study = get_object_or_404(Study, slug=self.kwargs["slug"])
        return authorise(signed_in(self.request), study, action)

    def page_of(self, rows: QuerySet[Any]) -> Response:
        page = self.paginate_queryset(rows)
        return self.get_paginated_response(self.get_serializer(page, many=True).data)
