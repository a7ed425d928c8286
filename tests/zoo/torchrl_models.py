"""TorchRL's actors, and its losses on a batch of transitions."""

import torch
from tensordict import TensorDict
from tensordict.nn import NormalParamExtractor, TensorDictModule, TensorDictSequential
from torch import nn
from torchrl import modules, objectives
from torchrl.data import Bounded, OneHot

from zoo.case import Case

_BATCH, _OBSERVED, _ACTIONS = 6, 5, 3
_CONTINUOUS, _DISCRETE = Bounded(-1, 1, (_ACTIONS,)), OneHot(_ACTIONS, dtype=torch.long)


def mlp(inputs, outputs):
    return modules.MLP(inputs, outputs, num_cells=[16, 16])


def deterministic_actor(key="observation", size=_OBSERVED):
    return modules.Actor(mlp(size, _ACTIONS), in_keys=[key], spec=_CONTINUOUS)


def gaussian_actor(key="observation", size=_OBSERVED):
    network = nn.Sequential(mlp(size, 2 * _ACTIONS), NormalParamExtractor())
    return modules.ProbabilisticActor(
        TensorDictModule(network, [key], ["loc", "scale"]),
        ["loc", "scale"],
        spec=_CONTINUOUS,
        distribution_class=modules.TanhNormal,
        return_log_prob=True,
    )


def categorical_actor():
    return modules.ProbabilisticActor(
        TensorDictModule(mlp(_OBSERVED, _ACTIONS), ["observation"], ["logits"]),
        ["logits"],
        spec=_DISCRETE,
        distribution_class=modules.OneHotCategorical,
        return_log_prob=True,
    )


def q_actor():
    return modules.QValueActor(mlp(_OBSERVED, _ACTIONS), spec=_DISCRETE)


def distributional_actor():
    support = torch.linspace(-1, 1, 4)
    return modules.DistributionalQValueActor(mlp(_OBSERVED, (4, _ACTIONS)), support, spec=_DISCRETE)


def state_value(key="observation", size=_OBSERVED):
    return modules.ValueOperator(mlp(size, 1), in_keys=[key])


def action_value():
    return modules.ValueOperator(mlp(_OBSERVED + _ACTIONS, 1), in_keys=["observation", "action"])


def action_values(key="action_value"):
    return TensorDictModule(mlp(_OBSERVED, _ACTIONS), ["observation"], [key])


def shared_trunk():
    trunk = TensorDictModule(mlp(_OBSERVED, 8), ["observation"], ["hidden"])
    return modules.ActorValueOperator(trunk, gaussian_actor("hidden", 8), state_value("hidden", 8))


def recurrent(kind):
    memory = kind(_OBSERVED, 8, in_key="observation", out_key="memory")
    return TensorDictSequential(memory, deterministic_actor("memory", 8))


def observations():
    starts = torch.ones(_BATCH, 1, dtype=torch.bool)
    batch = {"observation": torch.randn(_BATCH, _OBSERVED), "is_init": starts}
    return (TensorDict(batch, [_BATCH]),)


def transitions(spec):
    (batch,), (following,) = observations(), observations()
    ends = torch.rand(_BATCH, 1) < 0.3
    following.update({"reward": torch.randn(_BATCH, 1), "done": ends, "terminated": ends.clone()})
    batch.update({"next": following, "action": spec.rand((_BATCH,))})
    return (batch.set("action_log_prob", -torch.rand(_BATCH)),)


_ACTORS = {
    "Actor": deterministic_actor,
    "ProbabilisticActor": gaussian_actor,
    "CategoricalActor": categorical_actor,
    "QValueActor": q_actor,
    "DistributionalQValueActor": distributional_actor,
    "ActorValueOperator": shared_trunk,
    "ActorCriticWrapper": lambda: modules.ActorCriticWrapper(gaussian_actor(), state_value()),
    "LSTMModule": lambda: recurrent(modules.LSTMModule),
    "GRUModule": lambda: recurrent(modules.GRUModule),
}
_ON_POLICY = _CONTINUOUS, (gaussian_actor, state_value), {}
_SOFT = _CONTINUOUS, (gaussian_actor, action_value), {}
_ONE_HOT = {"action_space": "one-hot"}
# The actions, the networks, and the further keywords of each loss.
_LOSSES = {
    **dict.fromkeys(["A2C", "PPO", "ClipPPO", "Reinforce"], _ON_POLICY),
    **dict.fromkeys(["SAC", "REDQ", "CQL", "CrossQ"], _SOFT),
    "IQL": (_CONTINUOUS, (gaussian_actor, action_value, state_value), {}),
    "DDPG": (_CONTINUOUS, (deterministic_actor, action_value), {}),
    "TD3": (_CONTINUOUS, (deterministic_actor, action_value), {"action_spec": _CONTINUOUS}),
    "TD3BC": (_CONTINUOUS, (deterministic_actor, action_value), {"action_spec": _CONTINUOUS}),
    "DQN": (_DISCRETE, (q_actor,), _ONE_HOT),
    "DistributionalDQN": (_DISCRETE, (distributional_actor,), {"gamma": 0.9}),
    "DiscreteCQL": (_DISCRETE, (q_actor,), _ONE_HOT),
    "DiscreteSAC": (_DISCRETE, (categorical_actor, action_values), _ONE_HOT | {"num_actions": 3}),
    "DiscreteIQL": (
        _DISCRETE,
        (categorical_actor, lambda: action_values("state_action_value"), state_value),
        _ONE_HOT,
    ),
}
NAMES = [*_ACTORS, *(f"{name}Loss" for name in _LOSSES)]


def build(name):
    if name in _ACTORS:
        return Case(_ACTORS[name](), observations)
    spec, networks, options = _LOSSES[name.removesuffix("Loss")]
    loss = getattr(objectives, name)(*[network() for network in networks], **options)
    if any("target" in name for name, _ in loss.named_children()):
        objectives.SoftUpdate(loss, eps=0.9)
    return Case(loss, lambda: transitions(spec))
