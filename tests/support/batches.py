"""What the tests of batches share."""

# Dollars for a million input and output tokens, for the model that `judge_on` gives each protocol.
PRICES = {"openai": (2, 8), "anthropic": (3, 15)}


def is_cleaned_up(folder, simulator):
    """Returns whether no text is left at the provider, and no batch is on record in the store."""
    batches = simulator.batches
    undeleted = [
        batch
        for batch in batches.all.values()
        if batch.provider == "anthropic" and not batch.deleted
    ]
    return not (batches.files or undeleted or list(folder.path.glob("store/batches/*/*")))
