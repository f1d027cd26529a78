from .checking.check import CheckSummary as CheckSummary, check as check
from .checking.findings import Finding as Finding
from .cropping.crop import crop as crop
from .cropping.eyes import EyeCrop as EyeCrop, find_eyes as find_eyes
from .cropping.summary import CropSummary as CropSummary
from .data.crop_dataset import CropDataset as CropDataset
from .data.frames import read_manifest as read_manifest
from .errors import PeriroiError as PeriroiError
from .evaluation.ablation import AblationSummary as AblationSummary, Variant as Variant, ablate as ablate
from .evaluation.differences import Difference as Difference
from .evaluation.evaluate import evaluate as evaluate
from .evaluation.summary import EvaluationSummary as EvaluationSummary, ProtocolResult as ProtocolResult
from .evaluation.transfer import Transfer as Transfer
from .geometry import Eye as Eye
from .io.photos import cut_roi as cut_roi
from .protocols.protocol import ProtocolSummary as ProtocolSummary, protocol as protocol
from .protocols.sharing import Rebuilt as Rebuilt
from .recognition.calibrate import CalibrationSummary as CalibrationSummary, calibrate as calibrate
from .recognition.compare import Comparison as Comparison, compare as compare
from .recognition.embed import EmbedSummary as EmbedSummary, embed as embed
from .recognition.export import ExportSummary as ExportSummary, export as export, load_model as load_model
from .recognition.identifier import Candidate as Candidate, Identification as Identification
from .recognition.identify import Identifications as Identifications, identify as identify
from .reports.inspection import InspectSummary as InspectSummary, inspect as inspect
from .reviewing.review import ReviewSummary as ReviewSummary, review as review
from .roi import Roi as Roi
from .runs.baseline import baseline as baseline
from .runs.fitting import RunSummary as RunSummary
from .runs.training import train as train
from .scoring.scores import (
    FileMetrics as FileMetrics,
    embedding_metrics as embedding_metrics,
    metrics as metrics,
    score_metrics as score_metrics,
)
from .scoring.tally import Metrics as Metrics

__version__: str
