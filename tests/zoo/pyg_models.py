"""PyG's models and common layers, as far as they need no compiled extension."""

from functools import partial

import torch
from torch import nn
from torch_geometric import nn as gnn
from torch_geometric.data import HeteroData
from torch_geometric.nn import models

from zoo.case import Case

_NODES, _EDGES, _FEATURES = 12, 40, 8


def nodes():
    return torch.randn(_NODES, _FEATURES)


def edges():
    return torch.randint(_NODES, (2, _EDGES))


def graph():
    return nodes(), edges()


def batch():
    return torch.arange(_NODES) // 6


def graphs():
    return *graph(), batch()


def with_edge_features():
    return *graph(), torch.randn(_EDGES, 3)


def molecules():
    return torch.randint(1, 9, (_NODES,)), torch.randn(_NODES, 3), batch()


def neighbours(positions, batch):
    """Stand in for `radius_graph`, which needs an extension."""
    distances = torch.cdist(positions, positions)
    pairs = ((batch[:, None] == batch) & (distances > 0)).nonzero().T
    return pairs, distances[pairs[0], pairs[1]]


def heterogeneous():
    data = HeteroData()
    data["paper"].x, data["author"].x = nodes(), nodes()
    data["author", "writes", "paper"].edge_index = edges()
    data["paper", "cites", "author"].edge_index = edges()
    return data


def heterogeneous_dicts():
    data = heterogeneous()
    return data.x_dict, data.edge_index_dict


def corrupt(x, edge_index):
    return x[torch.randperm(len(x))], edge_index


class VariationalEncoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.mean, self.log_deviation = gnn.GCNConv(_FEATURES, 4), gnn.GCNConv(_FEATURES, 4)

    def forward(self, x, edge_index):
        return self.mean(x, edge_index), self.log_deviation(x, edge_index)


class LinkPredictor(nn.Module):
    def __init__(self, autoencoder):
        super().__init__()
        self.autoencoder = autoencoder

    def forward(self, x, edge_index):
        return self.autoencoder.recon_loss(self.autoencoder.encode(x, edge_index), edge_index)


class Pooled(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.pool = gnn.GraphConv(_FEATURES, 8), gnn.TopKPooling(8)
        self.readout = gnn.Set2Set(8, 2)

    def forward(self, x, edge_index, batch):
        x, _, _, batch, *_ = self.pool(self.conv(x, edge_index), edge_index, batch=batch)
        return self.readout(x, batch)


def critic():
    return nn.Linear(4, 1)


def stack(kind, **options):
    return partial(kind, _FEATURES, 16, 3, 4, **options), graph


def layer(kind, inputs=graph, **options):
    return partial(kind, _FEATURES, 8, **options), inputs


_DEGREES = {"aggregators": ["mean", "max"], "scalers": ["amplification"], "deg": torch.arange(5)}
_MODELS = {
    "MLP": (partial(models.MLP, [_FEATURES, 16, 16, 4]), lambda: (nodes(),)),
    "GCN": stack(models.GCN, norm="batch_norm"),
    "GraphSAGE": stack(models.GraphSAGE, jk="lstm"),
    "GIN": stack(models.GIN, jk="cat"),
    "GAT": stack(models.GAT, heads=2),
    "GATv2": stack(models.GAT, v2=True, dropout=0.1),
    "PNA": stack(models.PNA, **_DEGREES),
    "EdgeCNN": stack(models.EdgeCNN),
    "GraphUNet": (partial(models.GraphUNet, _FEATURES, 16, 4, 2), graph),
    "PMLP": (partial(models.PMLP, _FEATURES, 16, 4, 3), graph),
    "LINKX": (partial(models.LINKX, _NODES, _FEATURES, 16, 4, 2), graph),
    "RECT_L": (partial(models.RECT_L, _FEATURES, 16), graph),
    "LightGCN": (partial(models.LightGCN, _NODES, 8, 2), lambda: (edges(),)),
    "SignedGCN": (partial(models.SignedGCN, _FEATURES, 16, 2), lambda: (*graph(), edges())),
    "AttentiveFP": (
        partial(models.AttentiveFP, _FEATURES, 16, 4, 3, 2, 2),
        lambda: (*with_edge_features(), batch()),
    ),
    "NeuralFingerprint": (partial(models.NeuralFingerprint, _FEATURES, 16, 4, 2), graphs),
    "SGFormer": (partial(models.SGFormer, _FEATURES, 16, 4), graphs),
    "Polynormer": (partial(models.Polynormer, _FEATURES, 16, 4, 3), graphs),
    "ARLinkPredictor": (partial(models.ARLinkPredictor, _FEATURES, 16), graph),
    "SchNet": (partial(models.SchNet, 16, 16, 3, 10, interaction_graph=neighbours), molecules),
    "DeepGraphInfomax": (
        lambda: models.DeepGraphInfomax(8, gnn.GCNConv(8, 8), lambda z, *_: z.mean(0), corrupt),
        graph,
    ),
    "GAE": (lambda: LinkPredictor(models.GAE(models.GCN(_FEATURES, 8, 2))), graph),
    "VGAE": (lambda: LinkPredictor(models.VGAE(VariationalEncoder())), graph),
    "DeepGCNLayer": (
        lambda: models.DeepGCNLayer(gnn.GENConv(8, 8), nn.LayerNorm(8), nn.ReLU(), ckpt_grad=True),
        graph,
    ),
    "GroupAddRev": (
        lambda: models.GroupAddRev(gnn.SAGEConv(4, 4), num_groups=2, disable=True),
        graph,
    ),
    "ARGA": (lambda: LinkPredictor(models.ARGA(gnn.GCNConv(_FEATURES, 4), critic())), graph),
    "ARGVA": (lambda: LinkPredictor(models.ARGVA(VariationalEncoder(), critic())), graph),
    "JumpingKnowledge": (
        partial(models.JumpingKnowledge, "lstm", _FEATURES, 2),
        lambda: ([nodes(), nodes()],),
    ),
    "HeteroJumpingKnowledge": (
        partial(models.HeteroJumpingKnowledge, ["paper"], "lstm", _FEATURES, 2),
        lambda: ({"paper": [nodes(), nodes()]},),
    ),
    "MaskLabel": (partial(models.MaskLabel, 2, _FEATURES), lambda: (nodes(), batch(), batch() > 0)),
    "LabelPropagation": (partial(models.LabelPropagation, 3, 0.9), graph),
    "to_hetero": (
        lambda: gnn.to_hetero(models.GraphSAGE((-1, -1), 8, 2), heterogeneous().metadata()),
        heterogeneous_dicts,
    ),
    "HGTConv": layer(gnn.HGTConv, heterogeneous_dicts, metadata=heterogeneous().metadata()),
    "HANConv": layer(gnn.HANConv, heterogeneous_dicts, metadata=heterogeneous().metadata()),
    "RGCNConv": layer(
        gnn.RGCNConv, lambda: (*graph(), torch.randint(3, (_EDGES,))), num_relations=3
    ),
    "TransformerConv": layer(gnn.TransformerConv, with_edge_features, edge_dim=3),
    "ChebConv": layer(gnn.ChebConv, K=3),
    "GPSConv": (lambda: gnn.GPSConv(_FEATURES, gnn.GCNConv(_FEATURES, _FEATURES)), graphs),
    "TopKPooling": (Pooled, graphs),
}
NAMES = list(_MODELS)


def build(name):
    make, inputs = _MODELS[name]
    model = make()
    return Case(model, inputs, trains=bool([*model.parameters()]))
