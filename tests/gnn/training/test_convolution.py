"""The convolution against PyG's stock layers, which pass a message along each edge of an `edge_index`."""

import os
import subprocess
import sys

import numpy as np
import scipy.sparse as sp
import torch
from torch_geometric.nn import GraphConv, HeteroConv, RGCNConv, SAGEConv

from mednet.gnn.algebra.adjacency import Adjacency
from mednet.gnn.training.blocks import block_of
from mednet.gnn.training.convolution import RelationalConv
from mednet.gnn.training.graph import ENGAGED, EVERY_RELATION, node_kinds, reverse

SIZES = {"doctor": 30, "publication": 9, "question": 17}
WIDTH = 8


def random_graph(relations, weighted=False):
    """Inputs, and each relation's matrix of targets x sources. Some nodes have no neighbours."""
    torch.manual_seed(0)
    random, matrices = np.random.default_rng(0), {}
    for relation in relations:
        shape = SIZES[relation.target], SIZES[relation.source]
        weights = (random.random(shape) < 0.1) * (random.random(shape) if weighted else 1.0)
        matrices[relation], matrices[reverse(relation)] = sp.csr_array(weights), sp.csr_array(weights.T)
    return {k: torch.randn(SIZES[k], WIDTH, requires_grad=True) for k in node_kinds(relations)}, matrices


def whole(x, matrices):
    sizes = {kind: len(each) for kind, each in x.items()}
    return block_of(sizes, sizes, {relation: Adjacency(each, "cpu") for relation, each in matrices.items()})


def edge_index(matrix):
    return torch.tensor(np.stack(matrix.T.nonzero())).long()


def joined(x):
    return torch.cat([x[kind] for kind in sorted(x)])


def assert_same_with_gradients(found, expected, inputs):
    torch.testing.assert_close(found, expected)
    direction = torch.randn_like(found)
    torch.testing.assert_close(*(torch.autograd.grad(each, inputs, direction) for each in (found, expected)))


def test_with_one_relation_it_is_sageconv():
    x, matrices = random_graph([ENGAGED])
    conv, stock = (
        RelationalConv([ENGAGED], WIDTH),
        {relation: SAGEConv(WIDTH, WIDTH) for relation in matrices},
    )
    for relation, layer in stock.items():
        own = conv.own[relation.target]
        layer.lin_l.weight = conv.neighbours["-".join(relation)].weight
        layer.lin_r.weight, layer.lin_l.bias = own.weight, own.bias

    found = conv(x, whole(x, matrices))
    expected = HeteroConv(stock)(x, {relation: edge_index(each) for relation, each in matrices.items()})

    assert_same_with_gradients(joined(found), joined(expected), [*x.values(), *conv.parameters()])


def test_with_several_relations_it_is_rgcnconv():
    x, matrices = random_graph(EVERY_RELATION)
    conv, stock = RelationalConv(EVERY_RELATION, WIDTH), RGCNConv(WIDTH, WIDTH, len(matrices))
    # The stock layer numbers all nodes together, and has one root weight, so it is run for each kind.
    first = dict(zip(x, np.cumsum([0, *map(len, x.values())]), strict=False))
    edges = [
        edge_index(m) + torch.tensor([[first[r.source]], [first[r.target]]]) for r, m in matrices.items()
    ]
    edge_type = torch.cat([torch.full([each.shape[1]], number) for number, each in enumerate(edges)])
    weight = torch.stack([conv.neighbours["-".join(relation)].weight.T for relation in matrices])

    def expected(kind):
        weights = {"weight": weight, "root": conv.own[kind].weight.T, "bias": conv.own[kind].bias}
        out = torch.func.functional_call(stock, weights, (joined(x), torch.cat(edges, 1), edge_type))
        return out[first[kind] :][: SIZES[kind]]

    found = joined(conv(x, whole(x, matrices)))

    assert_same_with_gradients(found, joined({k: expected(k) for k in x}), [*x.values(), *conv.parameters()])


def test_edge_weights_weight_the_mean_in_one_fused_product():
    x, matrices = random_graph([ENGAGED], weighted=True)
    conv, stock, products = RelationalConv([ENGAGED], WIDTH), GraphConv(WIDTH, WIDTH), []
    own, neighbours = conv.own["question"], conv.neighbours["-".join(ENGAGED)]
    stock.lin_rel.weight, stock.lin_rel.bias, stock.lin_root.weight = neighbours.weight, own.bias, own.weight
    conv.register_message_and_aggregate_forward_hook(lambda *call: products.append(len(call[-1])))
    edges = edge_index(matrices[ENGAGED])
    shares = torch.nn.functional.normalize(torch.tensor(matrices[ENGAGED].toarray()).float(), p=1)

    found = conv(x, whole(x, matrices))["question"]
    expected = stock((x["doctor"], x["question"]), edges, shares[edges[1], edges[0]])

    assert products == [SIZES["question"], SIZES["doctor"]]
    assert_same_with_gradients(found, expected, [*x.values(), *stock.parameters()])


def python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment
    )
    assert (done.returncode, done.stderr) == (0, "")


def test_a_layer_prints_no_warning_and_leaves_no_temporary_file(tmp_path):
    python("from mednet.gnn.training.convolution import *; RelationalConv([], 4)", TMPDIR=str(tmp_path))
    assert not list(tmp_path.rglob("*.py*"))


def test_baselines_and_commands_do_not_import_pyg():
    python(
        "import sys, mednet.jobs.cli, mednet.gnn.lifecycle.trial, mednet.gnn.lifecycle.storage\n"
        "from mednet.gnn.lifecycle.registry import MODELS, create_model\n"
        "[create_model(name) for name, place in MODELS.items() if 'baselines' in place]\n"
        "assert 'torch_geometric' not in sys.modules"
    )


def test_the_servers_front_process_loads_neither_torch_nor_the_compiler():
    python("import sys, mednet.web.app; assert not {'torch', 'numba', 'sklearn'} & set(sys.modules)")
