import time
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ASTRONAUT, astronaut, corners, rows

import periroi
from periroi.compute.lockstep import batched, map_in_lockstep
from periroi.io.photos import Photo
from periroi.locate import convert, gpu, mtcnn, nets

SHAPES = {"pnet": (37, 52), "rnet": (24, 24), "onet": (48, 48), "eye": (48, 64)}


def patches(name):
    height, width = SHAPES[name]
    return np.array([astronaut()[y : y + height, 180 : 180 + width] for y in (60, 80, 300)])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["pnet", "rnet", "onet"])
def test_the_graphs_agree_with_facenet_pytorch(name):
    import facenet_pytorch

    peer = getattr(facenet_pytorch, name[:2].upper() + "et")(pretrained=False)
    peer.load_state_dict({key: torch.tensor(value) for key, value in convert._load_weights(name).items()})
    with torch.no_grad():
        *regressions, chances = peer((torch.tensor(patches(name)).permute(0, 3, 1, 2) - 127.5) / 128)
    ours = torch.tensor(getattr(nets.load_nets(), name)(patches(name)))
    assert torch.allclose(ours[:, :2].softmax(1), chances, atol=1e-4)
    assert torch.allclose(ours[:, 2:], torch.cat(regressions, 1), atol=1e-4)


@pytest.mark.parametrize("name", SHAPES)
def test_the_torch_runtime_agrees_with_onnxruntime(name):
    in_torch, in_onnx = (getattr(loaded, name) for loaded in (nets.torch_nets("cpu"), nets.load_nets()))
    assert in_torch(patches(name)) == pytest.approx(in_onnx(patches(name)), abs=1e-3)


def test_the_gpu_path_gives_the_cpus_eyes(photos, monkeypatch):
    """Without a GPU, torch's CPU stands in for the device."""
    if not torch.cuda.is_available():
        load = gpu.gpu_net
        monkeypatch.setattr(gpu, "check_cuda", lambda device: None)
        monkeypatch.setattr(gpu, "gpu_net", lambda module, device: load(module, "cpu"))
    try:
        on_gpu = periroi.crop(photos, name="gpu", device="cuda")
    finally:
        nets.load_nets.cache_clear()
    assert abs(corners(rows(on_gpu.manifest)) - corners(rows(periroi.crop(photos).manifest))).max() < 0.1


def test_photos_in_lockstep_fill_every_batch_and_get_their_own_rows():
    batches = []

    @batched
    def net(inputs):
        batches.append(inputs[:, 0].tolist())
        return 10 * inputs[:, 0]

    def work(number):
        time.sleep(0.01 * (4 - number))  # The last comes first, and no two at once.
        return [net(np.full((1, 1 + turn // 2 * number), number)).item() for turn in range(number)]

    assert map_in_lockstep(work, range(5)) == [[], [10], [20, 20], [30] * 3, [40] * 4]
    assert batches == [[1, 2, 3, 4], [2, 3, 4], [3], [4], [4]]  # From the third turn on, the shapes differ.
    assert net(np.ones((2, 1))).tolist() == [10, 10]


def test_a_failing_batch_stops_all_who_wait_for_it():
    with pytest.raises(np.linalg.LinAlgError):
        map_in_lockstep(batched(np.linalg.inv), [np.zeros((1, 2, 2))] * 3)


def test_the_cascade_gives_each_net_all_photos_at_once():
    sizes = []
    module = gpu.mtcnn_module("pnet")
    module.register_forward_hook(lambda module, inputs, output: sizes.append(len(output)))
    in_torch = nets.torch_nets("cpu")._replace(pnet=gpu.gpu_net(module, "cpu"))
    photos = [Photo.from_array(np.roll(astronaut(), shift, axis=1)) for shift in (0, 50, 100)]
    found = map_in_lockstep(lambda photo: mtcnn.propose(photo, in_torch, [80, 110])[0].centre, photos)
    assert found == pytest.approx(
        [mtcnn.propose(photo, nets.load_nets(), [80, 110])[0].centre for photo in photos], abs=0.01
    )
    assert sizes == [3, 3]


@pytest.mark.parametrize("device", ["cuda:99", "tpu"])
def test_a_missing_device_is_refused_before_anything_is_written(device):
    with pytest.raises(periroi.PeriroiError, match="cpu"):
        periroi.crop(ASTRONAUT, device=device)
    assert not Path("manifests").exists()


def test_tiling_loses_no_proposal(monkeypatch):
    def proposals():
        found = mtcnn._scan(Photo.from_array(astronaut()), nets.load_nets().pnet, 24, 1)
        return np.array(sorted(box for boxes in found for box in boxes.round(1).tolist()))

    monkeypatch.setattr(mtcnn, "_TILE", 1024)
    whole = proposals()
    monkeypatch.setattr(mtcnn, "_TILE", 64)
    assert len(whole) > 20
    assert proposals() == pytest.approx(whole, abs=0.11)


def test_other_weights_are_never_unpickled(monkeypatch):
    monkeypatch.setitem(convert._SHA256, "pnet", "0" * 64)
    with pytest.raises(periroi.PeriroiError, match="not the expected"):
        convert.convert("pnet")


def test_the_locator_is_under_two_megabytes():
    assert nets.EYE_LOCATOR.stat().st_size < 2_000_000
