import itertools
import json
import math
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from helpers import torchrun
from hypothesis import given, strategies as st
from PIL import Image

import adpr_model
from adpr_model import ADPR, RECIPES, AdprError, Samples, Validation, batches, checkpoints, hardware, steps, training
from adpr_model.augmentation import augment
from adpr_model.back_end import BackEnd
from adpr_model.checkpoints import from_weights
from adpr_model.whitening import Whitening

TINY = {"weights": "random", "size": (32, 32), "batch_size": 8, "precision": "float32", "dropped_stages": 1}
PAPER = RECIPES["paper"].changed(**TINY, backbone="test_convnext", epochs=1, siamese_margins=[1])
DEFAULT = RECIPES["default"].changed(**TINY, backbone="test_resnet", epochs=3)


def samples(seed=0, count=16):
    labels = np.arange(count) % 4
    looks = np.random.default_rng(0).integers(0, 200, (4, 32, 32, 3))
    pixels = looks[labels] + np.random.default_rng(seed).integers(0, 50, (count, 32, 32, 3))
    return Samples(pixels.astype(np.uint8), labels, {"gender": np.where(labels == 3, -1, labels % 2)})


def built(recipe):
    torch.manual_seed(0)
    return recipe.build(4, {"gender": 2})


def spread(embeddings, classes):
    return float(np.abs(embeddings).mean())


def level(embeddings, classes):
    """An error with which every step is kept."""
    return 0.5


def same(a, b):
    return all(torch.equal(a[name], b[name]) for name in a)


def test_the_layers_have_the_papers_sizes():
    model = ADPR(7, {"gender": 2, "ethnicity": 5}, weights="random", size=(64, 48))
    convolutions = [layer for layer in model.modules() if isinstance(layer, torch.nn.Conv2d)]
    dense = [tuple(layer.weight.shape[::-1]) for layer in model.modules() if isinstance(layer, torch.nn.Linear)]
    assert len(convolutions) == 13
    assert dense == [
        (1024, 2048),
        (2048, 1024),
        (1024, 7),
        (2048, 512),
        (512, 256),
        (256, 2),
        (256, 5),
        (1280, 512),
        (512, 7),
    ]
    output = model(torch.zeros(3, 3, 48, 64))
    assert [part.shape[1] for part in (*output[:4], *output.attributes.values())] == [512, 7, 1024, 7, 2, 5]
    assert (output.embedding < 0).any()


@pytest.mark.parametrize("name", ["test_vit", "test_efficientnet", "test_mambaout"])
def test_other_kinds_of_backbone(name):
    model = ADPR(3, backbone=name, weights="random", size=(96, 64), whiten=True, back_end=True)
    model.back_end.is_fitted = True
    output = model.eval()(torch.zeros(2, 3, 64, 96))
    assert (output.logits.shape, output.embedding.shape) == ((2, 3), (2, 512))


def test_the_back_end_takes_the_stage_before_the_last_if_there_is_one():
    second, first = (DEFAULT.changed(dropped_stages=dropped).build(3).backbone for dropped in (3, 4))
    assert second.earlier_width == first.earlier_width == first.width != second.width


def rows_seen(model):
    pixels = torch.rand(2, 3, 60, 80, requires_grad=True)
    model.eval()(255 * pixels).embedding.square().sum().backward()
    return int((pixels.grad.abs().sum((0, 1, 3)) > 0).sum())


def test_a_vit_sees_every_row_unless_it_was_stored_without():
    fitted = ADPR(3, backbone="test_vit3", weights="random", size=(80, 60))
    assert rows_seen(from_weights(fitted.config, fitted.state_dict())) == 60

    old = ADPR(3, backbone="test_vit3", weights="random", size=(80, 60), fit_patches=False)
    del old.config["fit_patches"]
    assert rows_seen(from_weights(old.config, old.state_dict())) == 48  # Three patches of 16.


def test_weights_are_never_random_unasked(monkeypatch):
    whole = timm.create_model("test_resnet").state_dict()
    safetensors.torch.save_file(whole, "right.safetensors")
    model = ADPR(3, backbone="test_resnet", weights="right.safetensors", size=(32, 32))
    assert torch.equal(model.backbone.body.state_dict()["conv1.0.weight"], whole["conv1.0.weight"])
    for name in "test_convnext", "test_efficientnet":  # timm loads the second leniently.
        with pytest.raises(AdprError, match="cannot be built"):
            ADPR(3, backbone=name, weights="right.safetensors")
    torch.save(whole, "pickle.pth")
    with pytest.raises(AdprError, match="Pickles"):
        ADPR(3, backbone="test_resnet", weights="pickle.pth")

    def offline(*arguments, **options):
        raise OSError("no network")

    monkeypatch.setattr("timm.models._builder.load_state_dict_from_hf", offline)
    with pytest.raises(AdprError, match=r"(?s)no network.*--weights FILE"):
        ADPR(3, backbone="test_resnet")


def test_losses_by_hand():
    logits, labels = torch.tensor([[2.0, 0], [1, 1], [0, 3]]), torch.tensor([0, 1, 0])
    each = [math.log(1 + math.exp(-2)), math.log(2), math.log(1 + math.exp(3))]
    assert adpr_model.identity_loss(logits, labels) == pytest.approx(sum(each) / 3)
    lowered = [math.log(1 + math.exp(gap)) for gap in (-1, 1, 4)]
    assert adpr_model.identity_loss(logits, labels, margin=1) == pytest.approx(sum(lowered) / 3)

    assert adpr_model.attribute_loss(logits, torch.tensor([0, 1, -1])) == pytest.approx(sum(each[:2]) / 3)
    weighted = adpr_model.attribute_loss(logits, torch.tensor([0, 1, -1]), torch.tensor([0.5, 2]))
    assert weighted == pytest.approx((each[0] / 2 + 2 * each[1]) / 3)
    assert adpr_model.attribute_loss(logits, torch.full([3], -1)) == 0

    # As unit vectors, a and b are genuine at d² = 2; c is an impostor at d² = 0.8 from a, and 0.4 from b.
    vectors = torch.tensor([[2.0, 0], [0, 1], [3, 4]])
    for margin, impostors in (1, 0.2 + 0.6), (0.5, 0.1):
        expected = 2 * (2 + impostors) / 2 / 9
        assert adpr_model.contrastive_loss(vectors, torch.tensor([0, 0, 1]), margin) == pytest.approx(expected)


def test_each_step_adds_the_right_losses():
    model, labels = built(PAPER).eval(), torch.tensor([0, 1, 1])
    output, gender = model(255 * torch.rand(3, 3, 32, 32)), torch.tensor([1, 0, -1])
    soft = adpr_model.attribute_loss(output.attributes["gender"], gender)
    expected = [
        adpr_model.identity_loss(output.pr_logits, labels),
        soft,
        adpr_model.identity_loss(output.logits, labels),
        adpr_model.identity_loss(output.logits, labels) + soft,
        adpr_model.contrastive_loss(output.embedding, labels, 1) + soft,
    ]
    found = [
        steps.loss_of(step, PAPER, output, labels, {"gender": gender}, {}) for step in steps.steps_of(model, PAPER)
    ]
    assert torch.allclose(torch.stack(found), torch.stack(expected))


BODY = {"backbone", "shared", "pr"}
SOFT = {"soft", "soft_heads"}
JPR = {"jpr", "jpr_softmax"}


@pytest.mark.parametrize(
    ("recipe", "expected"),
    [
        (PAPER, [{"shared", "pr", "pr_softmax"}, SOFT, JPR, BODY | SOFT | JPR, BODY | SOFT | {"jpr"}]),
        (DEFAULT.changed(fusion=False, epochs=1, whiten=False), [BODY | {"pr_softmax"}, SOFT]),
    ],
)
def test_which_weights_each_step_changes(recipe, expected):
    model = built(recipe)
    states, calls = [checkpoints.copy_of(model)], []
    model.backbone.register_forward_hook(lambda module, inputs, output: calls.append((len(states), len(output))))
    adpr_model.train(model, samples(), recipe, progress=lambda s: s.ended and states.append(checkpoints.copy_of(model)))
    changed = [
        {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])}
        for before, after in itertools.pairwise(states)
    ]
    assert changed == expected
    if recipe.stepwise:  # The frozen steps together run the backbone once.
        assert sum(count for step, count in calls if step <= 3) == 16


def test_val_stops_a_step_and_chooses_the_epoch_and_the_margin():
    recipe, states = PAPER.changed(epochs=[9, 1, 1, 2], patience=2, siamese_margins=[0.5, 2, 4]), []
    errors = iter([0.5, 0.3, 0.4, 0.3, *[0.3] * 3, 0.2, 0.4, 0.5, 0.1, 0.3, 0.2, 0.2])
    model = built(recipe)
    history = adpr_model.train(
        model,
        samples(),
        recipe,
        Validation(samples(1), lambda *_: next(errors)),
        progress=lambda status: status.ended and states.append(checkpoints.copy_of(model)),
    )
    assert [epoch.step for epoch in history].count("PR block") == 4
    assert (history[11].step, history[11].number, history[11].val) == ("Siamese, margin 2", 1, 0.1)
    assert same(model.state_dict(), states[11])
    with pytest.raises(AdprError, match="chosen on val"):
        adpr_model.train(model, samples(), recipe)


def test_steps_that_make_val_worse_are_undone():
    model = built(PAPER)
    errors = iter([0.3, 0.2, 0.25, 0.4])
    states = {}

    def keep(status):
        states[status.task] = checkpoints.copy_of(model)

    adpr_model.train(model, samples(), PAPER, Validation(samples(1), lambda *_: next(errors)), progress=keep)
    assert same(model.state_dict(), states["fusion layers"])
    assert not same(model.state_dict(), states["end to end"])


@pytest.mark.parametrize("whiten", [False, True])
def test_fusion_layers_that_never_match_the_pr_block_are_dropped(whiten, tmp_path):
    recipe = PAPER.changed(whiten=whiten, back_end=whiten)
    model = built(recipe)
    errors = iter([0.1, 0.4, 0.2, 0.15])
    states = {}

    def keep(status):
        states[status.task] = checkpoints.copy_of(model)

    options = {"validation": Validation(samples(1), lambda *_: next(errors)), "checkpoint": tmp_path / "state"}
    adpr_model.train(model, samples(), recipe, progress=keep, **options)
    adpr_model.save(model, "model.safetensors")
    loaded = adpr_model.load("model.safetensors")
    kept = {name: weight for name, weight in loaded.state_dict().items() if not name.startswith("back_end")}
    assert same(kept, states["soft biometrics"])
    output = loaded(torch.rand(2, 3, 32, 32))
    assert output.embedding.shape == (2, 1024)
    assert torch.equal(output.logits, output.pr_logits) != whiten

    adpr_model.train(resumed := built(recipe), samples(), recipe, **options)
    assert same(resumed.state_dict(), model.state_dict())


@pytest.mark.parametrize(
    ("recipe", "stops"), [(DEFAULT.changed(epochs=2), [3]), (PAPER.changed(siamese_margins=[1, 2]), [1, 2, 6])]
)
def test_a_stopped_training_resumes_to_the_same_weights(recipe, stops, monkeypatch, tmp_path):
    def run(stop=0, seed=0, **options):
        model, count = built(recipe), iter(range(1, 99))

        def progress(status):
            if status.task != "frozen features" and next(count) == stop:
                raise KeyboardInterrupt

        validation = Validation(samples(1), spread)
        return adpr_model.train(model, samples(), recipe, validation, seed=seed, progress=progress, **options), model

    history, whole = run()
    monkeypatch.setattr(training, "SAVE_EVERY", -1)
    for stop in stops:
        with pytest.raises(KeyboardInterrupt):
            run(stop, checkpoint=tmp_path / "state")
    again, resumed = run(checkpoint=tmp_path / "state")
    assert again == history
    assert same(whole.state_dict(), resumed.state_dict())
    assert run(seed=1)[0] != history


def test_it_learns_in_both_precisions_and_survives_saving():
    data = samples(1)
    for precision, epochs in ("bfloat16", 1), ("float32", 25):
        recipe = DEFAULT.changed(precision=precision, epochs=epochs, augment=0.3)
        history = adpr_model.train(model := built(recipe), samples(), recipe)
        assert math.isfinite(history[-1].loss)
    adpr_model.save(model, "model.safetensors")
    pixels = torch.tensor(data.pixels).permute(0, 3, 1, 2).float()
    output = adpr_model.load("model.safetensors")(pixels)
    assert output.logits.argmax(1).tolist() == data.labels.tolist()
    assert torch.allclose(output.embedding, model(pixels).embedding, atol=1e-5)


@pytest.mark.parametrize("recipe", [PAPER, DEFAULT])
def test_a_diverging_loss_is_an_error(recipe):
    with pytest.raises(AdprError, match=r"diverged .* Lower the learning rate"):
        adpr_model.train(built(recipe), samples(), recipe.changed(learning_rate=1000))


class HostReads(torch.overrides.TorchFunctionMode):
    """Counts the calls that would make the CPU wait for a GPU."""

    count = 0

    def __torch_function__(self, function, types, arguments=(), options=None):
        self.count += function.__name__ in {"item", "tolist", "cpu", "numpy", "__bool__", "__float__", "__int__"}
        return function(*arguments, **(options or {}))


def test_the_trainer_does_not_wait_for_the_device_at_each_batch():
    recipe = DEFAULT.changed(epochs=1, batch_size=4)
    model = built(recipe)
    counts = []
    with HostReads() as reads:
        adpr_model.train(model, samples(count=24), recipe, progress=lambda status: counts.append(reads.count))
    assert counts[0] == counts[4] < counts[5]


def test_auto_takes_a_macs_gpu_unless_processes_must_share(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert hardware.choose_device().type == "mps"
    assert not hardware.has_bfloat16(torch.device("mps"))
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "0")
    assert hardware.choose_device().type == "cpu"
    with pytest.raises(AdprError, match="single process"):
        hardware.choose_device("mps")


def test_two_ranks_train_as_one_does():
    recipe = PAPER.changed(augment=1, batch_norm=True, learning_rate=0.01)
    Path("recipe.json").write_text(json.dumps(vars(recipe)))
    torchrun(__file__)
    start = checkpoints.copy_of(one := built(recipe))
    adpr_model.train(one, samples(), recipe, Validation(samples(1), level))
    for rank in 0, 1:
        two = adpr_model.load(f"{rank}.safetensors").state_dict()
        for name in "backbone.body.stem_0.weight", "jpr.0.weight":
            moved = one.state_dict()[name] - start[name]
            assert (two[name] - start[name] - moved).norm() < 0.01 * moved.norm()
    assert [path.name for path in Path().glob("state*")] == ["state-0"]


def test_prepare_resizes_as_pillow_does_and_mirrors_left_eyes():
    crop = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)
    model = DEFAULT.changed(size=(48, 36)).build(2)
    right, left = model.prepare(torch.tensor(np.stack([crop, crop])), torch.tensor([False, True])).permute(0, 2, 3, 1)
    assert abs(right.numpy() - np.asarray(Image.fromarray(crop).resize((48, 36), Image.BILINEAR))).max() <= 1.01
    assert torch.equal(left, right.flip(1))


def test_whitening_shrinks_what_varies_within_a_class():
    torch.manual_seed(0)
    labels = torch.arange(400) % 20
    vectors = torch.randn(20, 16)[labels] + torch.randn(400, 16) * torch.tensor([3.0] + [0.1] * 15)
    (whitening := Whitening(16)).fit(vectors, labels)
    gains = whitening.matrix.norm(dim=1)
    assert gains[0] < 0.5 * gains[1:].min()


def test_the_back_end_lowers_the_scores_of_a_common_look():
    torch.manual_seed(0)
    labels = torch.arange(600) % 100
    common = torch.randn(300)
    people = torch.randn(140, 300) + common * (torch.arange(140) % 4 == 0)[:, None]
    eyes = people[labels] + 0.3 * torch.randn(600, 300)
    back_end = BackEnd(512, 300, classes=100)
    batch = eyes.repeat(1, 2)[:, :512], eyes, labels
    back_end.fit_whitening(*batch)
    back_end.fit_means([batch])
    _, logits = back_end(people[:100].repeat(1, 2)[:, :512], people[:100])
    assert logits.argmax(1).tolist() == [*range(100)]

    def gap(embeddings):
        """How much more alike strangers of the common look are than the others."""
        unit = torch.nn.functional.normalize(embeddings)
        return torch.pdist(unit[1::4]).square().mean() - torch.pdist(unit[::4]).square().mean()

    strangers, _ = back_end(people[100:].repeat(1, 2)[:, :512], people[100:])
    without_cohort = torch.cat([strangers[:, :-1], strangers[:, -1].mean().expand(40, 1)], 1)
    assert strangers.shape == (40, 512)
    assert strangers[::4, -1].max() < strangers[1::4, -1].min()
    assert gap(strangers) < 0.8 * gap(without_cohort)


def test_a_framed_image_keeps_its_centre_and_repeats_its_edge():
    torch.manual_seed(0)
    ramp = torch.arange(80.0).expand(50, 3, 60, 80)
    rows = augment(ramp, 0, frames=1)[:, 0, 30]
    for row in rows:
        assert row == pytest.approx(np.arange(80.0).clip(row.min().item(), row.max().item()), abs=1e-3)
    kept = (rows[:, -1] - rows[:, 0]) / 80
    assert 0.46 < kept.min() < 0.55 and kept.max() > 0.95


@given(st.integers(0, 10**6), st.integers(8, 70))
def test_batches_and_augmentation(seed, count):
    order = batches.shuffled(count, 8, [seed])
    assert (order.shape, set(order.flat)) == ((math.ceil(count / 8), 8), set(range(count)))
    labels = np.random.default_rng(seed).permutation(count) % 5
    runs = labels[batches.by_identity(labels, 8, 4, [seed])].reshape(-1, 2, 4)
    assert (runs == runs[..., :1]).all() and (runs[:, 0] != runs[:, 1]).all()

    torch.manual_seed(seed)
    pixels = torch.tensor(samples(seed, 1).pixels).permute(0, 3, 1, 2).float().repeat(2, 1, 1, 1)
    changed = augment(pixels, 1)
    assert 0 <= changed.min() <= changed.max() <= 255
    assert not torch.equal(*changed)


def test_it_stands_alone():
    assert not any(
        "import periroi" in p.read_text() or "from periroi" in p.read_text()
        for p in Path(adpr_model.__path__[0]).glob("*.py")
    )


if __name__ == "__main__":  # What each of torchrun's processes does.
    with adpr_model.hardware.process_group(torch.device("cpu")):
        chosen, rank = DEFAULT.changed(**json.loads(Path("recipe.json").read_text())), adpr_model.hardware.ranks()[0]
        validation = Validation(samples(1), level)
        adpr_model.train(trained := built(chosen), samples(), chosen, validation, checkpoint=Path(f"state-{rank}"))
        adpr_model.save(trained, f"{rank}.safetensors")
