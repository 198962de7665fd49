"""A campaign file: studies to run together."""

from typing import Annotated

from pydantic import Field

from evalcluster.settings.validation import Amount, SettingsTable, Text, Texts


class CampaignSettings(SettingsTable):
    studies: Annotated[Texts, Field(min_length=1)]
    judges: Texts = []  # by default, each study's own
    against: Text = "human"
    budget_usd: Amount | None = None
