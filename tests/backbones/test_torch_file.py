import pickle
import zipfile

import numpy as np
import pytest

from qdmr_jax.backbones.torch_file import open_torch_file
from qdmr_jax.errors import InputError

torch = pytest.importorskip("torch")


@pytest.fixture(params=["zip", "legacy"])
def save(request, tmp_path):
    def saved(table):
        path = tmp_path / "pytorch_model.bin"
        torch.save(table, path, _use_new_zipfile_serialization=request.param == "zip")
        return path

    return saved


def read(path):
    with open_torch_file(path) as tensors:
        return {name: tensor.read() for name, tensor in tensors.items()}


def test_tensors_read_as_pytorch_wrote_them(save):
    whole = torch.arange(24.0).reshape(4, 6) / 7
    table = torch.nn.Linear(3, 2).state_dict()
    table |= {"whole": whole, "tied": whole, "transposed": whole.T, "part": whole[1:, 2::2]}
    table |= {"half": whole.half(), "brain": whole.bfloat16(), "count": torch.tensor(3)}
    table |= {"parameter": torch.nn.Parameter(whole * 2), "empty": torch.zeros(0)}
    found = read(save(table))
    assert list(found) == list(table)
    for name, tensor in table.items():
        assert str(found[name].dtype) == str(tensor.dtype).removeprefix("torch.")
        np.testing.assert_array_equal(found[name].astype("float32"), tensor.detach().float())


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_no_function_that_a_file_names_is_called(save, tmp_path):
    path = save({"weight": torch.ones(2), "extra": Touch(tmp_path / "touched")})
    with pytest.raises(InputError, match=r"holds more than tensors \(_?io.open\)"):
        read(path)
    path.write_bytes(pickle.dumps(Touch(tmp_path / "touched")))
    with pytest.raises(InputError, match="not safe to open"):
        read(path)
    assert not (tmp_path / "touched").exists()


def test_a_file_that_is_cut_anywhere_is_called_damaged(save):
    content = (path := save({"weight": torch.ones(20)})).read_bytes()
    for length in range(0, len(content), 7):
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match=r"is damaged|not safe"):
            read(path)


def test_a_tensor_cannot_reach_past_its_storage(tmp_path):
    torch.save({"weight": torch.ones(20)}, tmp_path / "whole.bin")
    with zipfile.ZipFile(tmp_path / "whole.bin") as whole:
        records = {name: whole.read(name) for name in whole.namelist()}
    with zipfile.ZipFile(tmp_path / "short.bin", "w") as short:
        for name, content in records.items():
            short.writestr(name, content[:40] if "/data/" in name else content)
    with pytest.raises(InputError, match="is damaged"):
        read(tmp_path / "short.bin")
