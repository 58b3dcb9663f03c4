"""Types of the compiled module. Of a buffer it takes the address alone."""

from collections.abc import Callable
from typing import Any, ClassVar, TypeAlias

from torch import Tensor

Buffer: TypeAlias = Tensor | int | None

class _Enum:
    __members__: ClassVar[dict[str, Any]]
    name: str

class IndexType(_Enum):
    int32: ClassVar[IndexType]
    int64: ClassVar[IndexType]

class DataType(_Enum):
    float32: ClassVar[DataType]
    float16: ClassVar[DataType]
    bfloat16: ClassVar[DataType]

class Activation(_Enum):
    linear: ClassVar[Activation]
    relu: ClassVar[Activation]
    sigmoid: ClassVar[Activation]
    tanh: ClassVar[Activation]
    elu: ClassVar[Activation]
    scalar: ClassVar[Activation]
    leaky_relu: ClassVar[Activation]

class Reduction(_Enum):
    sum: ClassVar[Reduction]
    mean: ClassVar[Reduction]
    max: ClassVar[Reduction]
    min: ClassVar[Reduction]

class GraphView:
    def __init__(
        self,
        offsets: Buffer,
        indices: Buffer,
        map_csc_to_coo: Buffer,
        csc_rev_offsets: Buffer,
        map_rev_to_coo: Buffer,
        num_src_nodes: int,
        num_dst_nodes: int,
        num_edges: int,
        index_type: IndexType,
    ) -> None: ...

class AttentionOptions:
    def __init__(
        self,
        *,
        num_heads: int,
        concat_heads: bool,
        activation: Activation,
        activation_alpha: float,
        norm_by_dim: bool = True,
    ) -> None: ...

class AttentionInputs:
    def __init__(
        self,
        src: Buffer,
        dst: Buffer,
        edge: Buffer,
        weights: Buffer,
        dropout_mask: Buffer,
        node_dim: int,
        edge_dim: int,
        dtype: DataType,
        value: Buffer = None,
        score_bias: Buffer = None,
        score_weight: Buffer = None,
    ) -> None: ...

class AttentionGradients:
    def __init__(
        self,
        output: Buffer,
        attention: Buffer,
        src: Buffer,
        dst: Buffer,
        edge: Buffer,
        weights: Buffer,
        feature_dtype: DataType,
        weight_dtype: DataType,
        value: Buffer = None,
        score_bias: Buffer = None,
        score_weight: Buffer = None,
    ) -> None: ...

class AggregationOptions:
    def __init__(
        self,
        *,
        node_dim: int,
        edge_dim: int,
        concat_dim: int,
        dtype: DataType,
        reduction: Reduction,
    ) -> None: ...

class CudnnLoadError(RuntimeError): ...
class CudnnCallError(RuntimeError): ...

class CudnnSavedState:
    def __init__(self, scores: Buffer, activations: Buffer = None) -> None: ...

class CudnnWorkspace:
    def __init__(self, scores: Buffer, features: Buffer = None, weights: Buffer = None) -> None: ...

class CudnnLibrary:
    def __init__(self, path: str) -> None: ...
    @property
    def path(self) -> str: ...
    def has(self, name: str) -> bool: ...
    def gat_forward(
        self,
        *,
        stream: int,
        graph: GraphView,
        options: AttentionOptions,
        inputs: AttentionInputs,
        output: Buffer,
        saved: CudnnSavedState,
    ) -> None: ...
    def gat_backward(
        self,
        *,
        stream: int,
        graph: GraphView,
        options: AttentionOptions,
        inputs: AttentionInputs,
        saved: CudnnSavedState,
        gradients: AttentionGradients,
        workspace: CudnnWorkspace,
    ) -> None: ...
    gat_v2_forward = gat_forward
    gat_v2_backward = gat_backward
    mha_simple_forward = gat_forward
    mha_simple_backward = gat_backward
    def agg_simple_forward(
        self,
        *,
        stream: int,
        graph: GraphView,
        options: AggregationOptions,
        node: Buffer,
        edge: Buffer,
        concat: Buffer,
        output: Buffer,
        winners: Buffer,
    ) -> None: ...
    def agg_simple_backward(
        self,
        *,
        stream: int,
        graph: GraphView,
        options: AggregationOptions,
        grad_output: Buffer,
        winners: Buffer,
        grad_node: Buffer,
        grad_edge: Buffer,
        grad_concat: Buffer,
    ) -> None: ...
    def agg_hg_basis_post(
        self, *, stream: int, graph: GraphView, call: RelationCall, backward: bool
    ) -> None: ...

class RelationCall:
    def __init__(self, *fields: Buffer | bool) -> None: ...

class Variant(_Enum):
    gat: ClassVar[Variant]
    gat_v2: ClassVar[Variant]
    dot_product: ClassVar[Variant]

class InstructionSet(_Enum):
    portable: ClassVar[InstructionSet]
    avx2: ClassVar[InstructionSet]

class CpuResources:
    def __init__(
        self, *, num_threads: int, instruction_set: InstructionSet, allocate: Callable[[int], int]
    ) -> None: ...

class CpuSavedState:
    def __init__(self, scores: Buffer, statistics: Buffer) -> None: ...

class TransposedView:
    def __init__(self, offsets: Buffer, positions: Buffer, destinations: Buffer) -> None: ...

class CpuDropout:
    def __init__(self, threshold: int, scale: float, seed: int) -> None: ...

class CpuEdgeProjection:
    MAX_FEATURES: ClassVar[int]
    MIN_HEAD_WIDTH: ClassVar[int]
    def __init__(self, weight: Buffer, width: int, gradient: Buffer) -> None: ...

class CpuFactors:
    def __init__(self, weight: Buffer, key: Buffer, query: Buffer, gate: Buffer) -> None: ...

def cpu_contract(
    resources: CpuResources, graph: GraphView, dtype: DataType, heads: int, width: int,
    given: CpuFactors, results: CpuFactors,
) -> None: ...  # fmt: skip
def cpu_edge_softmax(
    resources: CpuResources, graph: GraphView, heads: int, logits: Buffer, weights: Buffer
) -> None: ...
def cpu_group_by_node(
    index_type: IndexType,
    nodes: Buffer,
    count: int,
    num_nodes: int,
    offsets: Buffer,
    places: Buffer,
) -> None: ...
def cpu_is_compiled(instruction_set: InstructionSet) -> bool: ...
def cpu_attention_forward(
    *,
    variant: Variant,
    resources: CpuResources,
    graph: GraphView,
    options: AttentionOptions,
    inputs: AttentionInputs,
    output: Buffer,
    attention: Buffer,
    saved: CpuSavedState,
    dropout: CpuDropout,
    edge_projection: CpuEdgeProjection,
) -> None: ...
def cpu_attention_backward(
    *,
    variant: Variant,
    resources: CpuResources,
    graph: GraphView,
    transposed: TransposedView,
    options: AttentionOptions,
    inputs: AttentionInputs,
    saved: CpuSavedState,
    gradients: AttentionGradients,
    dropout: CpuDropout,
    edge_projection: CpuEdgeProjection,
) -> None: ...
def add_one_at_a_time(
    *,
    dtype: DataType,
    terms: Buffer,
    targets: Buffer,
    arrivals: Buffer,
    num_terms: int,
    width: int,
    totals: Buffer,
) -> None: ...
