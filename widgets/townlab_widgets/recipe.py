"""All that it takes to repeat a run: settings, seed, and what the presenter did at which step."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from townlab.errors import InputError, check_limit
from townlab.files import check_format
from townlab.settings import MAX_SEED, explain

FORMAT_VERSION = 1
MAX_ACTIONS = 500
MAX_FILE_BYTES = 1_000_000


class Action(BaseModel):
    """A change in the middle of a run, made after `step` steps."""

    model_config = ConfigDict(frozen=True)

    step: int = Field(ge=0)
    name: str
    values: dict[str, Any] = {}


class Recipe(BaseModel):
    """A saved run. A command's summary.json holds the same keys, so it replays too."""

    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    model: str
    city: str
    scene: str = ""  # which of an app's scenes; the first if empty
    settings: dict[str, Any]
    seed: int = Field(0, ge=0, le=MAX_SEED)
    actions: tuple[Action, ...] = Field((), max_length=MAX_ACTIONS)
    # What was on screen. A file without `saved_at` plays to the end.
    saved_at: int | None = Field(None, ge=0)
    menus: dict[str, str] = {}
    selected: int | None = Field(None, ge=0)

    @classmethod
    def read(cls, text: str) -> Self:
        """From the text of a run.json or a summary.json."""
        check_limit(len(text), MAX_FILE_BYTES, "bytes in a saved run", "Choose a run.json.")
        try:
            recipe = cls.model_validate_json(text)
        except ValidationError:
            raise InputError(
                "That file is not a saved run. Choose a run.json saved here, or the "
                "summary.json that a command wrote."
            ) from None
        check_format(recipe.format_version, FORMAT_VERSION, "The saved run")
        return recipe

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some values changed."""
        try:
            return type(self)(**{**dict(self), **changes})
        except ValidationError as error:
            raise InputError(*explain(error, [])) from None
