import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ASTRONAUT, astronaut, corners, rows

import periroi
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
    file = dict(zip(SHAPES, nets.model_files(), strict=True))[name]
    assert gpu.gpu_net(file, "cpu")(patches(name)) == pytest.approx(nets.onnx_net(file)(patches(name)), abs=1e-3)


def test_the_gpu_path_gives_the_cpus_eyes(photos, monkeypatch):
    """Without a GPU, torch's CPU stands in for the device."""
    if not torch.cuda.is_available():
        load = gpu.gpu_net
        monkeypatch.setattr(gpu, "check_cuda", lambda device: None)
        monkeypatch.setattr(gpu, "gpu_net", lambda file, device: load(file, "cpu"))
    try:
        batched = periroi.crop(photos, name="gpu", device="cuda")
    finally:
        nets.load_nets.cache_clear()
    assert abs(corners(rows(batched.manifest)) - corners(rows(periroi.crop(photos).manifest))).max() < 0.1


def test_calls_that_wait_share_a_batch_and_get_their_own_rows():
    sizes = []
    everybody_called = threading.Barrier(8)

    def net(batch):
        sizes.append(len(batch))
        while len(sizes) == 1 and len(batch) + len(shared._waiting) < 8:
            time.sleep(0.01)
        return batch.reshape(len(batch), -1)[:, 0]

    def call(number):
        everybody_called.wait()
        return shared(np.full((1, 4, 4, 3), number)).tolist()

    shared = gpu.SharedBatches(net)
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(call, range(8))) == [[number] for number in range(8)]
    assert len(sizes) <= 2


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
