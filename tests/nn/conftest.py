import pytest

from gatlab import nn
from support.targets import target_fixture

target = target_fixture()


@pytest.fixture(params=[nn.GATConv, nn.GATv2Conv], ids=["gat", "gat_v2"])
def conv(request):
    return request.param
