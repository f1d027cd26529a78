"""ADPR, attribute-based deep periocular recognition (Talreja, Nasrabadi and Valenti 2022), in plain PyTorch."""

from adpr_model.batches import Samples
from adpr_model.checkpoints import from_weights, load, save
from adpr_model.errors import AdprError
from adpr_model.export import Embedder, to_onnx
from adpr_model.losses import attribute_loss, contrastive_loss, identity_loss
from adpr_model.network import ADPR, Output
from adpr_model.progress import Epoch, Status
from adpr_model.recipes import RECIPES, Recipe
from adpr_model.training import train
from adpr_model.tuning import centre_classes, successor
from adpr_model.validation import Validation

__all__ = [
    "ADPR",
    "RECIPES",
    "AdprError",
    "Embedder",
    "Epoch",
    "Output",
    "Recipe",
    "Samples",
    "Status",
    "Validation",
    "attribute_loss",
    "centre_classes",
    "contrastive_loss",
    "from_weights",
    "identity_loss",
    "load",
    "save",
    "successor",
    "to_onnx",
    "train",
]
