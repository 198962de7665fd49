"""A campaign file: studies to run together."""

from typing import Annotated

from pydantic import Field

from evalcluster.settings.validation import Amount, SettingsTable, Text, Texts


class CampaignSettings(SettingsTable):
    """The top level of a campaign file."""

    studies: Annotated[Texts, Field(min_length=1)]
    judges: Texts = []  # by default, each study uses its own judge
    against: Text = "human"  # the reference judge, which the others are compared with
    budget_usd: Amount | None = None
