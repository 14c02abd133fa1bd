"""float8, hifloat8 and qint4x2 in tensors, casts and files."""

import pickle

import numpy as np
import pytest
from opvm import ops, vm
from opvm.tools.testing import compare
from opvm.vm.formats.text_reader import read_text
from opvm.vm.values.dtypes import FLOAT8, QUANTISED
from support.values import DATA

INF, NAN = np.inf, np.nan
CHECKPOINT = DATA / "formats/mindspore_quantised.ckpt"


def every_byte(dtype):
    return ops.ViewDtype()(vm.Tensor(np.arange(256, dtype=np.uint8)), dtype)


def bytes_of(x):
    return ops.ViewDtype()(x, vm.uint8).tolist()


# The answers of MindSpore's own conversion for the first two, and of en_dtypes for hifloat8.
@pytest.mark.parametrize(
    ("dtype", "pairs"),
    [
        (vm.float8_e4m3fn, {1.0625: 1, 1.1875: 1.25, 464: 448, 465: NAN, INF: NAN, 2**-10: 0, 0.001: 2**-9}),
        (vm.float8_e5m2, {1.125: 1, 1.375: 1.5, 61439: 57344, 61440: INF, 2**-17: 0, 1e-5: 2**-16}),
        (vm.hifloat8, {1.0625: 1.125, 15.5: 16, 18: 20, 464: 512, 40959: 32768, 40960: INF, NAN: NAN}),
        (vm.hifloat8, {0.3: 0.3125, 2**-23: 2**-22, 1e-7: 0, 1.5 * 2**-16: 2**-15, 1.5 * 2**-22: 2**-21}),
    ],
    ids=str,
)
def test_a_cast_rounds_to_the_nearest_and_does_not_saturate(dtype, pairs):
    for sign in 1, -1:
        y = vm.Tensor(sign * np.float32([*pairs])).astype(dtype)
        np.testing.assert_array_equal(y.astype(vm.float64), sign * np.array([*pairs.values()]))


def test_float64_is_rounded_once():
    """In float32 each of these would be a tie, and go the other way."""
    for dtype, x, y in zip(FLOAT8, (1.0625 + 1e-12, 1.125 + 1e-12, 1.0625 - 1e-12), (1.125, 1.25, 1)):
        assert vm.Tensor(np.float64(x)).astype(dtype).item() == y


def test_the_bytes_of_hifloat8_are_those_of_its_definition():
    values = every_byte(vm.hifloat8).tolist()
    known = {0x00: 0, 0x01: 2**-22, 0x07: 2**-16, 0x08: 1, 0x0F: 1.875, 0x10: 2, 0x18: 0.5, 0x20: 4}
    known |= {0x38: 0.125, 0x40: 16, 0x5F: 1.75 / 128, 0x60: 256, 0x6E: 2**15, 0x6F: INF, 0x7E: 2**-15}
    assert {code: values[code] for code in known} == known
    assert np.isnan(values[0x80]) and values[0x81:] == [-x for x in values[1:0x80]]
    assert bytes_of(vm.Tensor(values, vm.hifloat8)) == list(range(256))


def test_an_element_of_qint4x2_is_a_byte():
    x = vm.Tensor([[0x21, -1, 0xF0]], vm.qint4x2)
    assert (x.shape, x.nbytes, str(x.dtype), x.asnumpy().dtype) == ((1, 3), 3, "Int4", np.int8)
    assert x.tolist() == x.astype(vm.int8).tolist() == [[0x21, -1, -16]]
    with pytest.raises(TypeError, match="only to and from int8"):
        x.astype(vm.float16)
    with pytest.raises(AssertionError, match="got the dtype qint4x2, but expected int8"):
        compare(x, x.astype(vm.int8))


@pytest.mark.parametrize("dtype", QUANTISED, ids=str)
def test_indexing_and_writing_work(dtype):
    w = vm.Parameter(vm.Tensor([[1, 2], [3, 4]], dtype))
    w.T[0, 1] = 6
    assert (w[1].dtype, w[1].tolist(), w[vm.Tensor([0])].tolist()) == (dtype, [6, 4], [[1, 2]])
    assert w.set_data([[0, 1], [2, 3]]).tolist() == [[0, 1], [2, 3]]
    with pytest.raises(ValueError, match="cannot hold"):
        w.set_data([[0, 1], [2, 70_000]])


@pytest.mark.parametrize("dtype", QUANTISED, ids=str)
def test_every_byte_survives_a_pickle_a_checkpoint_and_the_text_form(dtype, tmp_path):
    x = every_byte(dtype)
    vm.save_checkpoint({"x": x}, tmp_path / "a.ckpt")
    builder = vm.Builder()
    main = builder.function("main")
    main.returns((x, vm.Tensor(x[100:112]), dtype))
    vm.save(builder.build(), tmp_path / "p.opvm")
    stored, inline, named = vm.load(tmp_path / "p.opvm")()
    for copy in pickle.loads(pickle.dumps(x)), vm.load_checkpoint(tmp_path / "a.ckpt")["x"], stored:
        assert (copy.dtype, bytes_of(copy)) == (dtype, list(range(256)))
    assert (named, inline.dtype, bytes_of(inline)) == (dtype, dtype, list(range(100, 112)))


def test_a_text_program_may_call_its_own_value_hifloat8():
    program = read_text("version = 1\ndef main(hifloat8):\n return Neg(hifloat8)", "test", lambda _: {})
    assert program(vm.Tensor([1])).tolist() == [-1]


def test_a_checkpoint_that_mindspore_wrote_opens_and_is_written_back_the_same(tmp_path):
    loaded = vm.load_checkpoint(CHECKPOINT)
    assert {name: (x.dtype, x.tolist()) for name, x in loaded.items()} == {
        "e4m3": (vm.float8_e4m3fn, [1, -2.5, 384, 2**-9]),
        "e5m2": (vm.float8_e5m2, [1, -2.5, 384, 2**-9]),
        "hif8": (vm.hifloat8, [1, -2.5, 384]),
        "int4": (vm.qint4x2, [[0x21, -1], [0x70, -128]]),
        "scale": (vm.float32, [0.5]),
    }
    vm.save_checkpoint(loaded, tmp_path / "a.ckpt")
    assert (tmp_path / "a.ckpt").read_bytes() == CHECKPOINT.read_bytes()


def test_an_entry_of_an_unknown_dtype_bars_nothing_else_and_is_not_lost(tmp_path):
    content = CHECKPOINT.read_bytes().replace(b"Float8E5M2", b"Float4E2M1")
    (tmp_path / "a.ckpt").write_bytes(content)
    scale = vm.Parameter([0.0])
    loaded = vm.load_checkpoint(tmp_path / "a.ckpt", into={"scale": scale})
    assert scale.tolist() == [0.5] and "Float4E2M1" in repr(loaded["e5m2"])
    for use in vm.Tensor.asnumpy, ops.Identity(), pickle.dumps:
        with pytest.raises(TypeError, match="'e5m2' has the unknown dtype 'Float4E2M1'"):
            use(loaded["e5m2"])
    with pytest.raises(vm.FormatError, match="'e5m2' has the unknown dtype 'Float4E2M1'"):
        vm.load_checkpoint(tmp_path / "a.ckpt", into={"e5m2": vm.Parameter([0.0] * 4)})
    vm.save_checkpoint(loaded, tmp_path / "b.ckpt")
    assert (tmp_path / "b.ckpt").read_bytes() == content


def test_an_export_with_an_int4_weight_runs():
    """The weight's bytes are 0x21 0xFF and 0x70 0x80, so its rows are 1 2 -1 -1 and 0 7 0 -8."""
    program = vm.load(DATA / "formats/int4_matmul.mindir")
    x, scale = vm.Tensor([[1, 10]], vm.float16), vm.Tensor([1, 1, 1, 0.5], vm.float16)
    assert program(x, scale).tolist() == [[1, 72, -1, -40.5]]


def test_an_export_that_casts_to_float8_and_back_runs():
    program = vm.load(DATA / "formats/float8_cast.mindir")
    assert not vm.verify(program)
    assert program(vm.Tensor([0.3, -1.7, 100], vm.float16)).tolist() == [0.3125, -1.75, 96]
