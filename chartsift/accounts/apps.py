from importlib import import_module

from django.apps import AppConfig


class AccountsConfig(AppConfig):
    name = "chartsift.accounts"

    def ready(self) -> None:
        import_module(f"{self.name}.receivers")
