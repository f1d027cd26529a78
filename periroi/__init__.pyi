from .ablation import AblationSummary as AblationSummary, Variant as Variant, ablate as ablate
from .checking import CheckSummary as CheckSummary, check as check
from .checking.findings import Finding as Finding
from .cropping import CropSummary as CropSummary, crop as crop
from .cropping.eyes import EyeCrop as EyeCrop, find_eyes as find_eyes
from .errors import PeriroiError as PeriroiError
from .evaluating import EvaluationSummary as EvaluationSummary, evaluate as evaluate
from .fitting import RunSummary as RunSummary, baseline as baseline
from .geometry import Eye as Eye
from .protocols import ProtocolSummary as ProtocolSummary, protocol as protocol
from .reports.inspection import InspectSummary as InspectSummary, inspect as inspect
from .roi import Roi as Roi, cut_roi as cut_roi
from .scoring.scores import (
    FileMetrics as FileMetrics,
    embedding_metrics as embedding_metrics,
    metrics as metrics,
    score_metrics as score_metrics,
)
from .scoring.tally import Metrics as Metrics
from .training import train as train
from .using.deciding import (
    Candidate as Candidate,
    Comparison as Comparison,
    Identification as Identification,
    compare as compare,
    identify as identify,
)
from .using.embedding import (
    EmbedSummary as EmbedSummary,
    ExportSummary as ExportSummary,
    embed as embed,
    export as export,
    load_model as load_model,
)
