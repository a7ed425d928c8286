"""Key flow, against real runs of the pipelines."""

import random

import networkx as nx
import pytest
import tensordict
import torch
from tensordict import TensorDict
from tensordict.nn import NormalParamExtractor
from tensordict.nn import TensorDictModule as Step
from tensordict.nn import TensorDictSequential as Sequence
from torch import nn

import torchloupe as loupe

# An older tensordict gives no warning of the keys that it lets out.
IS_SILENT = tuple(map(int, tensordict.__version__.split(".")[:2])) < (0, 15)
KEYS = ["a", "b", "c", ("n", "x"), ("n", "y"), ("n", "deep", "z")]


def text(key):
    return key if isinstance(key, str) else f"({', '.join(key)})"


def titles(graph, kind):
    return sorted(node.label.split("\n")[0] for node in graph.nodes if node.kind == kind)


def random_pipeline(rng, depth=0):
    steps = []
    for _ in range(rng.randint(1, 4)):
        if depth < 2 and rng.random() < 0.3:
            steps.append(random_pipeline(rng, depth + 1))
        else:
            reads, writes = rng.sample(KEYS, rng.randint(1, 2)), rng.sample([*KEYS, "_"], 2)
            steps.append(Step(lambda *xs: (sum(xs) + 1, sum(xs) * 2), reads, writes))
    sequence = Sequence(*steps)
    if rng.random() < 0.3:
        sequence.select_out_keys(rng.choice([key for key in sequence.out_keys if key != "_"]))
    return sequence


@pytest.mark.parametrize("seed", range(80))
def test_changing_an_input_changes_exactly_the_keys_downstream(seed, recwarn):
    pipeline = random_pipeline(random.Random(seed))
    graph = loupe.key_graph(pipeline)
    flow = nx.DiGraph([(edge.source, edge.target) for edge in graph.edges])

    def run(changed=None):
        values = {key: torch.tensor(1.0 + (text(key) == changed)) for key in pipeline.in_keys}
        return pipeline(TensorDict(values))

    final = [n for n in graph.nodes if n.kind == "output" or n._tooltip == "in the result"]
    plain = run()
    for source in (node for node in graph.nodes if node.kind == "input"):
        other = run(source.label)
        expected = {node.label for node in final if node.id in nx.descendants(flow, source.id)}
        expected |= {source.label} - {node.label for node in final}
        present = [key for key in KEYS if key in plain.keys(True)]
        changed = {text(key) for key in present if other[key] != plain[key]}
        if IS_SILENT or any("not in its out_keys" in str(warning.message) for warning in recwarn):
            # tensordict lets a selected key's unselected siblings out, and deprecates that.
            changed -= {text(key) for key in KEYS[3:]} - {node.label for node in final} - expected
        assert changed == expected


def test_inputs_outputs_and_intermediates_are_told_apart():
    pipeline = Sequence(
        Step(nn.Linear(3, 4), ["input"], ["intermediate"]),
        Step(torch.add, {"intermediate": "input", "bias": "other"}, ["sum"], out_to_in_map=False),
    )
    data = TensorDict(input=torch.randn(2, 3), bias=torch.randn(4))
    graph = loupe.key_graph(pipeline, loupe.record(pipeline, data))
    assert titles(graph, "input") == ["bias", "input"]
    assert titles(graph, "key") == ["intermediate"]
    assert titles(graph, "output") == ["sum"]
    assert titles(graph, "step") == ["Linear", "add"]
    assert [edge.label for edge in graph.edges] == [
        "(2, 3)", "(2, 4)", "as input (2, 4)", "as other (4,)", "(2, 4)",
    ]  # fmt: skip


def test_a_value_overwritten_unread_is_marked():
    graph = loupe.key_graph(Sequence(Step(torch.sin, ["a"], ["b"]), Step(torch.cos, ["a"], ["b"])))
    assert titles(graph, "overwritten") == titles(graph, "output") == ["b"]


def test_a_step_with_selected_keys_drops_the_rest():
    step = Step(lambda a: (a + 1, a + 2), ["a"], ["b", "c"]).select_out_keys("b")
    graph = loupe.key_graph(Sequence(step))
    assert titles(graph, "output") == sorted(set(step(TensorDict(a=1.0)).keys()) - {"a"}) == ["b"]
    assert titles(graph, "dropped") == ["c"]


def test_reading_a_nested_tensordict_sees_the_writes_inside_it():
    write = Step(torch.sin, ["a"], [("n", "x")])
    graph = loupe.key_graph(Sequence(write, Step(lambda n: n["x"], ["n"], ["b"])))
    assert titles(graph, "key") == ["(n, x)"]


def test_an_actor_critic_pair():
    from torchrl.modules import ActorValueOperator, ProbabilisticActor, TanhNormal, ValueOperator

    head = Step(
        nn.Sequential(nn.Linear(8, 4), NormalParamExtractor()), ["hidden"], ["loc", "scale"]
    )
    actor = ProbabilisticActor(
        head, in_keys=["loc", "scale"], distribution_class=TanhNormal, return_log_prob=True
    )
    critic = ValueOperator(nn.Linear(8, 1), in_keys=["hidden"])
    pair = ActorValueOperator(Step(nn.Linear(3, 8), ["observation"], ["hidden"]), actor, critic)
    data = TensorDict(observation=torch.randn(5, 3), batch_size=[5])
    graph = loupe.key_graph(pair, loupe.record(pair, data))
    written = set(pair(data.clone()).keys()) - {"observation"}
    assert set(titles(graph, "key") + titles(graph, "output")) == written
    assert "TanhNormal" in titles(graph, "step")
    assert all(edge.label for edge in graph.edges)


def test_other_things_are_refused():
    with pytest.raises(loupe.LoupeError, match="in_keys"):
        loupe.key_graph(nn.Linear(2, 2))
    with pytest.raises(loupe.LoupeError, match="another module"):
        other = loupe.record(nn.Linear(2, 2), torch.ones(2))
        loupe.key_graph(Sequence(Step(torch.sin, ["a"], ["b"])), other)


def test_a_plain_function_between_steps_hides_no_write():
    steps = Step(torch.sin, ["a"], ["b"]), lambda data: data, Step(torch.cos, ["b"], ["c"])
    graph = loupe.key_graph(Sequence(*steps))
    assert (titles(graph, "input"), titles(graph, "key")) == (["a"], ["b"])
    assert "declares no keys" in str(graph)
