"""The ways in which cuDNN adds up the terms of a gradient."""

import torch
from torch import Tensor

from gatlab._native import _C
from gatlab.backends._buffers import DATA_TYPES, address

# Apart from torch's own, so that a choice of backend does not change a model's dropout.
ARRIVALS = torch.Generator().manual_seed(0)


def in_registers(terms: Tensor, targets: Tensor, rows: int) -> Tensor:
    """One thread has all of a row's terms, and adds them in fp32."""
    return terms.new_zeros(rows, *terms.shape[1:]).index_add_(0, targets, terms)


def through_memory(
    terms: Tensor, targets: Tensor, rows: int, dtype: torch.dtype, deterministic: bool
) -> Tensor:
    """The terms of a row come from different threads, and so pass through a buffer of ``dtype``."""
    if deterministic:  # each into a place of its own, which a second kernel sums
        return in_registers(terms.to(dtype).float(), targets, rows).to(dtype)
    terms, targets = terms.contiguous(), targets.contiguous()
    arrivals = torch.randperm(len(terms), generator=ARRIVALS, device="cpu")
    totals = terms.new_zeros(rows, terms.shape[1])
    _C.add_one_at_a_time(
        dtype=DATA_TYPES[dtype],
        terms=address(terms),
        targets=address(targets),
        arrivals=address(arrivals),
        num_terms=len(terms),
        width=terms.shape[1],
        totals=address(totals),
    )
    return totals.to(dtype)
