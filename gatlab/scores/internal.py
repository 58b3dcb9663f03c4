"""What gatlab's other packages may use of this one."""

from gatlab.scores._activations import ACTIVATIONS, CUDNN_LEAKY_RELU, activation
from gatlab.scores._call import AttentionCall, AttentionInputs, AttentionOptions, dropout_rule
from gatlab.scores._dot_product import DOT_PRODUCT
from gatlab.scores._gat import GAT
from gatlab.scores._gat_v2 import GAT_V2
from gatlab.scores._score import Score

SCORES: dict[str, Score] = {score.name: score for score in (GAT, GAT_V2, DOT_PRODUCT)}

__all__ = [
    "ACTIVATIONS",
    "CUDNN_LEAKY_RELU",
    "DOT_PRODUCT",
    "GAT",
    "GAT_V2",
    "SCORES",
    "AttentionCall",
    "AttentionInputs",
    "AttentionOptions",
    "Score",
    "activation",
    "dropout_rule",
]
