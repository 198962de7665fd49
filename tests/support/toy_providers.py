"""Two toy providers, written as a contributor would add them: an entry each, and one adapter."""

from evalcluster.judges.providers.chat_completions import ChatAdapter
from evalcluster.settings.providers import JudgeKind, Provider


class ToyCloudAdapter(ChatAdapter):
    """A hosted service that speaks Chat Completions at an address of its own."""

    address = "https://toy-cloud.invalid/v1"  # a test sets this to the simulator's

    def __init__(self, judge):
        super().__init__(judge, judge.base_url or self.address)


TOY_PROVIDERS = {
    "toy-cloud": Provider(
        kind=JudgeKind.HOSTED,
        adapter="tests.support.toy_providers:ToyCloudAdapter",
        batch_service="evalcluster.judges.providers.openai_batches:OpenAIBatches",
        key_variable="TOY_API_KEY",
    ),
    "toy-server": Provider(
        kind=JudgeKind.SELF_HOSTED,
        adapter="evalcluster.judges.providers.chat_completions:ChatAdapter",
    ),
}
