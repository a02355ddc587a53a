"""The settings that decide what a run makes and where it goes. Workers and commands follow the running node's."""

from typing import Self

from pydantic import BaseModel
from sqlalchemy.orm import Session

from dicomnode.database.tables import SharedValue
from dicomnode.settings import Results, Retry, Settings

_NAME = "policy"


class Policy(BaseModel, frozen=True):
    destinations: tuple[str, ...]
    shadow: bool
    incomplete_seconds: float
    heartbeat_seconds: float
    results: Results
    retry: Retry

    @classmethod
    def of(cls, settings: Settings) -> Self:
        names = tuple(each.name for each in settings.destinations)
        return cls.model_validate(dict(settings) | {"destinations": names})

    @classmethod
    def in_force(cls, session: Session, own: Settings) -> Self:
        published = session.get(SharedValue, _NAME)
        return cls.model_validate(published.value) if published else cls.of(own)

    def publish(self, session: Session) -> None:
        session.merge(SharedValue(name=_NAME, value=self.model_dump(mode="json")))
