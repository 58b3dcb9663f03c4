"""The ways to score an edge. Everything after the score is the same for all of them."""

from gatlab.scores.dot_product import DOT_PRODUCT
from gatlab.scores.gat import GAT
from gatlab.scores.gat_v2 import GAT_V2
from gatlab.scores.score import Score

SCORES: dict[str, Score] = {score.name: score for score in (GAT, GAT_V2, DOT_PRODUCT)}
