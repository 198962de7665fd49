"""The verbs, by task. Workflows are imported as they are needed, so small commands start fast."""

from evalcluster.api.analysis import Analysis
from evalcluster.api.building import Building
from evalcluster.api.choosing import Choosing
from evalcluster.api.clusters import Clusters
from evalcluster.api.judging import Judging
from evalcluster.api.reporting import Reporting
from evalcluster.api.starting import Starting
from evalcluster.api.watching import Watching


class Study(Starting, Building, Judging, Choosing, Watching, Analysis, Reporting, Clusters):
    """A study file, or the folder that holds evalcluster.toml. Each verb reads it afresh.

    Bad input or set-up raises `SetupError`. A result that is incomplete is returned, and says why.
    """
