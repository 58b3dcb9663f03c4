"""Classification of nodes or graphs, with early stopping."""

import copy
import functools
import math
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.data import DataLoader
from torch_geometric.data import Data

from gatlab._progress_bar import progress_bar
from gatlab._torch_private import assert_on_device
from gatlab.data import Batch, Dataset, NeighborSampler
from gatlab.data.internal import IGNORED
from gatlab.nn._feeding import Feeder, as_dataset
from gatlab.nn._replay import Replayed, may_capture, runs_known_code

# On a larger graph the GPU is busy anyway, and a capture would only cost memory.
_MAX_CAPTURED_EDGES = 2**19
_SPLITS = "train", "val", "test"
_SIGNS = {-1, 1}


@dataclass
class History:
    """What :func:`fit` saw, with one entry per epoch.

    Attributes:
        train_loss: The cross-entropy on the training nodes, with dropout, before the epoch's step.
            With batches, the mean over all that they label.
        val_loss: That on the validation nodes, without dropout, after the step.
        val_accuracy: The share of validation nodes that were right.
        best_epoch: The epoch, counted from 0, whose weights the model was left with.
        captured: Whether training steps were replayed as a CUDA graph.
    """

    train_loss: list[float] = field(default_factory=list)
    val_loss: list[float] = field(default_factory=list)
    val_accuracy: list[float] = field(default_factory=list)
    best_epoch: int = 0
    captured: bool = False

    def __repr__(self) -> str:
        best = f", val_accuracy={self.val_accuracy[self.best_epoch]:.3f}" if self.val_loss else ""
        return f"History(epochs={len(self.val_loss)}, best_epoch={self.best_epoch}{best})"


def fit(
    model: nn.Module,
    data: Dataset | Data | DataLoader,
    *,
    val: DataLoader | None = None,
    sampler: NeighborSampler | None = None,
    lr: float = 0.005,
    weight_decay: float = 5e-4,
    max_epochs: int = 1000,
    patience: int = 100,
    progress: bool = True,
    on_epoch: Callable[[int], None] | None = None,
    capture: bool | None = None,
) -> History:
    """Trains with Adam until the validation loss stops falling. It never looks at the test nodes.

    The model is left in evaluation mode, with the weights of its lowest validation loss; also if
    training is interrupted. The defaults are the GAT paper's for Cora.

    Args:
        model: It returns a row of logits per node. With a loader, it may return a row per graph.
            It is called as ``model(features, graph)``, and each further argument gets the data's
            tensor of that name, such as ``edge_attr`` or ``batch``. A ``forward`` with one argument
            gets a ``Data``. The graph is a :class:`~gatlab.CscGraph`. It is an ``edge_index`` if
            ``data`` is PyTorch Geometric's, or if the model needs that.
        data: With features, labels, ``train_mask`` and ``val_mask``, on the model's device: a
            :class:`~gatlab.data.Dataset`, or PyTorch Geometric's ``Data``. Or PyTorch Geometric's
            loader of the training batches, which are moved to the model's device.
        val: With a loader as ``data``, the loader of the validation batches.
        sampler: For a step on each sampled batch of ``data``. The model gets the list of blocks as
            its graph. Only the training nodes count, and validation uses the whole graph.
        lr: The learning rate.
        weight_decay: The L2 penalty.
        max_epochs: The most epochs to run.
        patience: How many epochs without a new lowest validation loss end the training.
        progress: Whether to show a progress bar, on a terminal or in a notebook.
        on_epoch: Called with the epoch's number after each, with the model in evaluation mode.
        capture: Whether a step on a GPU may be replayed as a CUDA graph, which is several times as
            fast on a small graph. It is not done with ``on_epoch``, nor for a model with hooks.
            None allows it if all parts of the model come from PyTorch, PyTorch Geometric or
            gatlab. True also allows your own code, which must do the same in every step.

    Example:
        >>> from gatlab import data, nn
        >>> task = data.attention_task()
        >>> model = nn.GATModel(-1, task.num_classes)
        >>> len(nn.fit(model, task, max_epochs=3, progress=False).val_loss)
        3
    """
    if max_epochs < 1 or patience < 1:
        raise ValueError(
            f"fit: max_epochs and patience must be 1 or more, got {max_epochs} and {patience}"
        )
    if isinstance(data, DataLoader):
        if not isinstance(val, DataLoader) or sampler is not None:
            raise TypeError("fit: with a loader, pass a second loader as val=, and no sampler")
        training, validation = _of_loaders("fit", model, train=data, val=val)
    elif val is not None:
        raise TypeError(
            "fit: val= is for loaders. Put a list of graphs into PyTorch Geometric's DataLoader. "
            "A single graph needs only its val_mask."
        )
    else:
        training, validation = _of_graph("fit", model, data, "train", "val", sampler=sampler)
    judge: Any = functools.partial(_judge, validation)
    model.eval()
    _totals(judge, validation)  # which gives lazy layers their sizes

    on_gpu = all(parameter.is_cuda for parameter in model.parameters())
    optimizer = torch.optim.Adam(
        model.parameters(), lr=lr, weight_decay=weight_decay, fused=True, capturable=on_gpu
    )
    learn: Any = functools.partial(_learn, training, optimizer)
    capture = runs_known_code(model) if capture is None else capture
    if capture and on_epoch is None and training.is_small and may_capture(model):
        learn, judge = Replayed(learn, model), Replayed(judge, model)
    history, best = History(), _snapshot(model)
    bar = progress_bar(range(max_epochs), "Training", shown=progress, leave=False, unit="epoch")
    try:
        for epoch in bar:
            model.train()
            trained = _totals(learn, training)
            model.eval()
            (train_loss, _), (val_loss, right) = _means(trained, _totals(judge, validation))
            if not math.isfinite(val_loss):
                raise FloatingPointError(
                    f"fit: the validation loss is {val_loss} in epoch {epoch}. Look for NaN or "
                    "huge values in the features, or lower lr."
                )
            if epoch == 0 or val_loss < history.val_loss[history.best_epoch]:
                history.best_epoch, best = epoch, _snapshot(model)
            history.train_loss.append(train_loss)
            history.val_loss.append(val_loss)
            history.val_accuracy.append(right)
            bar.set_postfix(val_loss=val_loss, val_accuracy=right, refresh=False)
            if on_epoch is not None:
                on_epoch(epoch)
            if epoch - history.best_epoch >= patience:
                break
    finally:
        bar.close()
        model.load_state_dict(best)
        model.eval()
    history.captured = getattr(learn, "graph", None) is not None
    return history


def accuracy(model: nn.Module, data: Dataset | Data | DataLoader, split: str = "test") -> float:
    """Returns the share of a split's nodes, or of a loader's labels, that the model gets right.

    Args:
        model: As for :func:`fit`. It runs without dropout.
        data: As for :func:`fit`.
        split: ``"train"``, ``"val"`` or ``"test"``. It chooses the mask. A loader's batches need no
            masks: without any, all their labels count.
    """
    if split not in _SPLITS:
        raise ValueError(f"accuracy: split must be 'train', 'val' or 'test', got {split!r}")
    if isinstance(data, DataLoader):
        (feed,) = _of_loaders("accuracy", model, **{split: data})
    else:
        (feed,) = _of_graph("accuracy", model, data, split)
    modes = {module: module.training for module in model.modules()}  # a part may be frozen
    try:
        model.eval()
        ((loss, right),) = _means(_totals(functools.partial(_judge, feed), feed))
    finally:
        model.train(modes[model])
        for module, was_training in modes.items():
            module.training = was_training
    if math.isnan(loss):
        raise FloatingPointError("accuracy: the logits have NaN. Look for NaN in the features.")
    return right


class _Feed(NamedTuple):
    """The batches of one split. A whole graph is the single batch None."""

    batches: Iterable[Any]
    classify: Callable[[Any], tuple[Tensor, Tensor]]  # logits and labels, which may be `IGNORED`
    device: torch.device
    is_small: bool = True


def _learn(feed: _Feed, optimizer: torch.optim.Optimizer, batch: Any) -> Tensor:
    optimizer.zero_grad()
    with torch.enable_grad():
        logits, labels = feed.classify(batch)
        loss, count = F.cross_entropy(logits, labels, reduction="sum"), (labels != IGNORED).sum()
        (loss / count.clamp(min=1)).backward()
    optimizer.step()
    return torch.stack([part.float() for part in (loss.detach(), count, count)])


@torch.no_grad()
def _judge(feed: _Feed, batch: Any) -> Tensor:
    """The summed loss, the number of right answers, and the number of labels."""
    logits, labels = feed.classify(batch)
    loss, right = F.cross_entropy(logits, labels, reduction="sum"), logits.argmax(1) == labels
    return torch.stack([part.float() for part in (loss, right.sum(), (labels != IGNORED).sum())])


def _totals(step: Callable[[Any], Tensor], feed: _Feed) -> Tensor:
    """They stay on the device, so that no batch waits for the one before."""
    totals = torch.zeros(3, dtype=torch.float32, device=feed.device)
    seen: set[int] = set()
    for batch in feed.batches:
        if seen <= _SIGNS and isinstance(labels := getattr(batch, "y", None), Tensor):
            seen |= _labels_in_use(labels.flatten(), batch)
        # PyG moves a batch in place, and the loader may keep it.
        totals += step(copy.copy(batch).to(feed.device) if hasattr(batch, "to") else batch)
    _refuse_signs(seen)
    return totals


def _labels_in_use(labels: Tensor, data: Any) -> set[int]:
    """The labels that some split's mask selects. Without masks, all of them."""
    masks = [getattr(data, f"{split}_mask", None) for split in _SPLITS]
    fitting = [m for m in masks if isinstance(m, Tensor) and m.shape == labels.shape]
    parts = [labels[mask.bool()] for mask in fitting] or [labels]
    return {*torch.cat(parts).unique().tolist()} - {IGNORED}


def _refuse_signs(labels: set[int]) -> None:
    """Without the class -1, a model that always says 1 would get every label right."""
    if labels == _SIGNS:
        raise ValueError(
            "The labels are -1 and 1, but -1 marks a node or graph without a label. Number the "
            "classes from 0, as with y = (y + 1) // 2."
        )


def _means(*totals: Tensor) -> list[tuple[float, float]]:
    rows = torch.stack(totals).tolist()
    if not all(count for *_, count in rows):
        raise ValueError("The batches have no labelled node or graph. Look at y, and the split.")
    return [(loss / count, right / count) for loss, right, count in rows]


def _of_graph(
    caller: str, model: nn.Module, given: Any, *splits: str, sampler: Any = None
) -> list[_Feed]:
    data = as_dataset(caller, given)
    labelled = [_labelled(caller, data, split) for split in splits]
    feeder, graph = Feeder(caller, model), data.graph
    predict = feeder.on_graph(given, data)
    classes = max(data.num_classes, *(int(labels.max()) + 1 for _, labels in labelled))

    def classify(nodes: Tensor, labels: Tensor, _: None) -> tuple[Tensor, Tensor]:
        logits = _checked(caller, predict(), graph.num_dst_nodes, classes)
        return logits.index_select(0, nodes), labels

    def classify_sample(batch: Batch) -> tuple[Tensor, Tensor]:
        logits, nodes = feeder.on_blocks(data, batch), batch.output_nodes
        return _checked(caller, logits, len(nodes), classes), known[nodes]

    is_small = graph.num_edges <= _MAX_CAPTURED_EDGES
    feeds = [
        _Feed([None], functools.partial(classify, *pair), graph.device, is_small)
        for pair in labelled
    ]
    if caller == "fit":
        _warn_of_large_features(data)
    if sampler is not None:
        _check_sampler(sampler, data)
        nodes, labels = labelled[0]
        known = labels.new_full([graph.num_dst_nodes], IGNORED).index_copy(0, nodes, labels)
        feeds[0] = feeds[0]._replace(batches=sampler, classify=classify_sample)
    return feeds


def _check_sampler(sampler: NeighborSampler, data: Dataset) -> None:
    """Its ids choose the features' rows. Without edge features, it may sample other edges."""
    own, other = data.graph, sampler.graph
    same_edges = data.edge_features is None or own.num_edges == other.num_edges
    if own.num_dst_nodes != other.num_dst_nodes or not same_edges:
        raise ValueError(
            f"fit: the sampler samples from {other}, but {data.name} has {own}. Build the sampler "
            "on the data set's graph."
        )


def _of_loaders(caller: str, model: nn.Module, **loaders: DataLoader) -> list[_Feed]:
    feeder, device = Feeder(caller, model), next(model.parameters()).device
    cure = ". For one label per graph, pool the nodes' rows; in a padded batch, with size="

    def classify(split: str, batch: Any) -> tuple[Tensor, Tensor]:
        labels = batch.y if isinstance(batch, Data) else None
        if (
            not isinstance(labels, Tensor)
            or labels.is_floating_point()
            or labels.numel() != len(labels)
        ):
            raise ValueError(
                f"{caller}: each batch must be PyTorch Geometric's Data, with one integer class in "
                f"y for each graph or node, got {batch!r:.200} with y of "
                f"{getattr(labels, 'dtype', type(labels))}"
            )
        labels = labels.flatten().long()
        logits = _checked(caller, feeder.on_pyg(batch), len(labels), 2, cure)
        counts = labels >= 0
        if "input_id" in batch:  # PyG's neighbour loaders put the nodes to classify first
            counts = counts & (torch.arange(len(labels), device=device) < len(batch.input_id))
        if any(f"{each}_mask" in batch for each in _SPLITS):
            mask = batch.get(f"{split}_mask")
            if mask is None or mask.dtype != torch.bool or mask.shape != labels.shape:
                raise ValueError(
                    f"{caller}: the batches have masks, so they need a {split}_mask with one True "
                    f"or False for each label, got {batch!r:.200}. Add it, or choose another split."
                )
            counts = counts & mask
        labels = labels.where(counts, IGNORED)
        _check_labels(caller, labels, logits.shape[1])
        return logits, labels

    return [
        _Feed(each, functools.partial(classify, split), device) for split, each in loaders.items()
    ]


def _check_labels(caller: str, labels: Tensor, classes: int) -> None:
    """A loader does not tell its number of classes beforehand, so each batch is checked."""
    cure = "Number the classes from 0, and give the model one output for each class."
    cause = f"{caller}: the model returns logits for the classes 0 to {classes - 1}, but y has"
    if not labels.is_cpu:  # reading the answer would wait for the GPU, which a capture forbids
        assert_on_device((labels < classes).all(), f"{cause} a larger class. {cure}")
    elif (labels >= classes).any():
        raise ValueError(f"{cause} the class {int(labels.max())}. {cure}")


def _labelled(caller: str, data: Dataset, split: str) -> tuple[Tensor, Tensor]:
    """The labelled nodes of a split, and their labels."""
    if data.features is None or data.labels is None:
        raise ValueError(
            f"{caller}: {data.name} needs features and labels. For a graph without features, "
            "dataclasses.replace(data, features=torch.eye(num_nodes)) gives each node its own."
        )
    _refuse_signs(_labels_in_use(data.labels, data))
    mask, train = getattr(data, f"{split}_mask"), data.train_mask
    if mask is None or not (mask := mask & (data.labels >= 0)).any():
        raise ValueError(
            f"{caller}: {data.name} has no labelled {split} nodes in {split}_mask. Choose some "
            "with a Dataset's .split(), which needs several labelled nodes per class, or with "
            "PyTorch Geometric's RandomNodeSplit."
        )
    if split == "test" and train is not None and (count := int((mask & train).sum())):
        warnings.warn(
            f"{caller}: {count:,} test nodes are also training nodes, so the accuracy is too high. "
            "Remove them from train_mask, and train again.",
            stacklevel=4,
        )
    nodes = mask.nonzero()[:, 0]
    return nodes, data.labels[nodes]


def _warn_of_large_features(data: Dataset) -> None:
    """They saturate the softmax from the first step, and the model then learns nothing."""
    features = data.features
    if features is not None and features.layout == torch.strided and features.numel():
        largest = float(features.detach().abs().mean(0).max())
        if largest > 100:
            warnings.warn(
                f"fit: a feature of {data.name} averages {largest:,.0f} in size, which makes "
                "training stall. Scale the columns with .standardized().",
                stacklevel=4,
            )


def _checked(caller: str, logits: Any, rows: int, classes: int, cure: str = "") -> Tensor:
    if not isinstance(logits, Tensor):
        raise TypeError(
            f"{caller}: the model must return only its logits, got a {type(logits).__name__}"
        )
    if logits.ndim != 2 or len(logits) != rows or logits.shape[1] < classes:
        raise ValueError(
            f"{caller}: the model must return logits of shape [{rows}, {classes}], one column per "
            f"class, got {list(logits.shape)}{cure}"
        )
    return logits


def _snapshot(model: nn.Module) -> dict[str, Tensor]:
    # A lazy layer that the model never calls has nothing to copy.
    state = model.state_dict().items()
    return {name: value if nn.parameter.is_lazy(value) else value.clone() for name, value in state}
