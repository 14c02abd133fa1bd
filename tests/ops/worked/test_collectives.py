"""Each collective on several ranks, with values that can be checked by eye or from the op on one device."""

import numpy as np
import pytest
from opvm import ops, vm
from support.values import DATA, assert_same, plain
from support.worked import covers, gives, tensor

W = "hccl_world_group"
ROWS = [[[1, 2], [3, 4]], [[10, 20], [30, 40]]]


@pytest.fixture
def among_ranks():
    """These tests have real ranks, and no stand-ins."""


def on_ranks(function, *values, dtype="float32", **options):
    """`function(rank, x)` on a rank for each of `values`, with its tensors as lists."""
    inputs = [(rank, tensor(x, dtype)) for rank, x in enumerate(values)]
    return listed(vm.run_ranks([function] * len(values), inputs, **options))


def listed(value):
    return [listed(item) for item in value] if isinstance(value, tuple | list) else value.tolist()


def zeros(*shape):
    return tensor(np.zeros(shape))


def after(op, out, *args):
    """What `op` leaves in its first argument."""
    op(out, *args)
    return out


@covers("AllReduce", "InnerCommAllReduce", "DistCommAllReduce")
@pytest.mark.parametrize(
    ("op", "want"), [("sum", [9, 3]), ("max", [6, 4]), ("min", [1, -3]), ("prod", [12, -24]), ("avg", [3, 1])]
)
def test_all_reduce_folds_the_ranks(op, want):
    def call(rank, x):  # the three forms match each other
        if rank == 2:
            return after(ops.DistCommAllReduce(), x, op, W)
        return ops.InnerCommAllReduce()(x, op, W) if rank else ops.AllReduce(op)(x)

    assert on_ranks(call, [1, 4], [2, -3], [6, 2]) == [want] * 3


def test_a_sum_is_rounded_once_and_integers_wrap():
    assert on_ranks(lambda _, x: ops.AllReduce()(x), 2048, 1, 1, dtype="float16") == [2050] * 3
    assert on_ranks(lambda _, x: ops.AllReduce()(x), 100, 100, dtype="int8") == [-56] * 2


@covers("Reduce", "DistCommReduce")
def test_reduce_gives_the_sum_to_one_rank():
    assert on_ranks(lambda _, x: ops.Reduce(1)(x), [1, 2], [10, 20]) == [[0], [11, 22]]
    assert on_ranks(lambda _, x: after(ops.DistCommReduce(), x, "sum", 1, W), [1], [10]) == [[1], [11]]
    with pytest.raises(ValueError, match="the group 'tp' is not supported"):
        on_ranks(lambda _, x: ops.DistCommReduce()(x, "sum", 1, "tp"), [1], [10], groups={"tp": [1, 0]})


GATHERS = {
    "AllGather": lambda x: ops.AllGather()(x),
    "InnerCommAllGather": lambda x: ops.InnerCommAllGather()(x, 2, W),
    "DistCommAllGatherIntoTensor": lambda x: after(ops.DistCommAllGatherIntoTensor(), zeros(4, 2), x, 2, W),
    "_HostAllGather": lambda x: ops._HostAllGather((0, 1))(x),
    "_MiniStepAllGather": lambda x: ops._MiniStepAllGather()(x, zeros(2, 2)),
    "_MicroStepAllGather": lambda x: ops._MicroStepAllGather()(x, zeros(2, 2)),
}


@covers(*GATHERS)
@pytest.mark.parametrize("name", GATHERS)
def test_all_gather_joins_rows_in_rank_order(name):
    assert on_ranks(lambda _, x: GATHERS[name](x), *ROWS) == [ROWS[0] + ROWS[1]] * 2


def test_a_micro_step_gather_with_no_group_is_its_argument():
    assert on_ranks(lambda _, x: ops._MicroStepAllGather("")(x, x), *ROWS) == ROWS


def test_an_8_bit_float_is_moved_as_it_is():
    def call(_, x):
        return ops.Cast()(ops.AllGather()(ops.Cast()(x, vm.float8_e4m3fn)), vm.float32)

    assert on_ranks(call, [1.5], [448]) == [[1.5, 448]] * 2


SCATTERS = {
    "ReduceScatter": lambda x: ops.ReduceScatter()(x),
    "InnerCommReduceScatter": lambda x: ops.InnerCommReduceScatter()(x, 2, "sum", W),
    "DistCommReduceScatterTensor": lambda x: after(
        ops.DistCommReduceScatterTensor(), zeros(1, 2), x, 2, "sum", W
    ),
    "DistCommReduceScatter": lambda x: after(
        ops.DistCommReduceScatter(), zeros(1, 2), (x[:1], x[1:]), 2, "sum", W
    ),
    "_HostReduceScatter": lambda x: ops._HostReduceScatter(group=(0, 1))(x),
}


@covers(*SCATTERS)
@pytest.mark.parametrize("name", SCATTERS)
def test_reduce_scatter_gives_each_rank_its_rows_of_the_sum(name):
    assert on_ranks(lambda _, x: SCATTERS[name](x), *ROWS) == [[[11, 22]], [[33, 44]]]


@covers("CollectiveGather", "DistCommGatherIntoTensor")
def test_gather_gives_all_rows_to_one_rank():
    def into(rank, x):
        return after(ops.DistCommGatherIntoTensor(), tensor([7, 7]), x, 2, 1, rank, W)

    assert on_ranks(lambda _, x: ops.CollectiveGather(1)(x), [1], [2]) == [[0], [1, 2]]
    assert on_ranks(into, [1], [2]) == [[7, 7], [1, 2]]


@covers("CollectiveScatter", "DistCommScatterTensor", "DistCommScatter")
def test_scatter_shares_out_the_rows_of_one_rank():
    for call in (
        lambda _, x: ops.CollectiveScatter(1)(x),
        lambda rank, x: after(
            ops.DistCommScatterTensor(), zeros(1, 2), x if rank else zeros(1), 2, 1, rank, W
        ),
        lambda rank, x: after(ops.DistCommScatter(), zeros(1, 2), (x[:1], x[1:]) * rank, 2, 1, rank, W),
    ):
        assert on_ranks(call, *ROWS) == [[[10, 20]], [[30, 40]]]


@covers("Broadcast", "DistCommBroadcast")
def test_broadcast_gives_each_rank_the_tensors_of_the_root():
    assert on_ranks(lambda _, x: ops.Broadcast(1)((x, -x)), 1, 2, 3) == [[2, -2]] * 3
    assert on_ranks(lambda rank, x: after(ops.DistCommBroadcast(), x, 2, rank, W), 1, 2, 3) == [3] * 3


@covers("AlltoAll")
def test_all_to_all_turns_a_split_of_rows_into_one_of_columns():
    assert on_ranks(lambda _, x: ops.AlltoAll(2, -1, 0)(x), *ROWS) == [
        [[1], [3], [10], [30]],
        [[2], [4], [20], [40]],
    ]
    assert on_ranks(lambda _, x: ops.AlltoAll(2, 0, 1)(x), *ROWS) == [[[1, 2, 10, 20]], [[3, 4, 30, 40]]]


@covers("Barrier", "DistCommBarrier")
def test_no_rank_passes_a_barrier_until_all_have_come():
    events = []

    def call(rank, _):
        events.append("before")
        result = ops.DistCommBarrier()(W) if rank else ops.Barrier()()
        events.append("after")
        return result

    assert on_ranks(call, 0, 0, 0) == [[0]] * 3 and events == ["before"] * 3 + ["after"] * 3


@covers("AllGatherV", "DistCommAllGatherIntoTensorUneven")
def test_an_uneven_gather_joins_pieces_of_any_length():
    def into(_, x):
        return after(ops.DistCommAllGatherIntoTensorUneven(), zeros(3, 2), x, (1, 2), 2, W)

    assert on_ranks(lambda _, x: ops.AllGatherV()(x, [2, 0, 1]), [1, 2], [], [3]) == [[1, 2, 3]] * 3
    assert on_ranks(into, [[1, 2]], ROWS[1]) == [[[1, 2], *ROWS[1]]] * 2


@covers("ReduceScatterV", "DistCommReduceScatterTensorUneven")
def test_an_uneven_scatter_cuts_the_sum_at_its_sizes():
    def into(rank, x):
        return after(ops.DistCommReduceScatterTensorUneven(), zeros(2 - rank, 1), x, (2, 1), 2, "max", W)

    assert on_ranks(lambda _, x: ops.ReduceScatterV()(x, [2, 1]), [1, 2, 3], [10, 20, 30]) == [[11, 22], [33]]
    assert on_ranks(lambda _, x: ops.ReduceScatterV()(x, [1, 0]), [1], [10]) == [[11], 0]
    assert on_ranks(into, [[1], [5], [3]], [[2], [4], [6]]) == [[[2], [5]], [[6]]]


# Rank 0 keeps 1 element and sends 3, and rank 1 sends 2 and keeps none.
SENT, RECEIVED, MATRIX = [(1, 3), (2, 0)], [(1, 2), (3, 0)], (1, 3, 2, 0)
SWAPS = {
    "AlltoAllV": lambda r, x: ops.AlltoAllV()(x, SENT[r], RECEIVED[r]),
    "AlltoAllVC": lambda r, x: ops.AlltoAllVC()(x, tensor(SENT, "int64")),
    "InnerCommAllToAllV": lambda r, x: ops.InnerCommAllToAllV()(x, W, SENT[r], RECEIVED[r], 2, False),
    "DistCommAllToAllVSingle": lambda r, x: after(
        ops.DistCommAllToAllVSingle(), zeros(3), x, W, SENT[r], RECEIVED[r], 2, False
    ),
    "DistCommAllToAllVC": lambda r, x: after(ops.DistCommAllToAllVC(), zeros(3), x, W, MATRIX, 2, r),
}


@covers(*SWAPS)
@pytest.mark.parametrize("name", SWAPS)
def test_an_uneven_all_to_all_sends_each_rank_its_count(name):
    assert on_ranks(SWAPS[name], [1, 2, 3, 4], [10, 20]) == [[1, 10, 20], [2, 3, 4]]


@covers("_AllSwap")
def test_blocks_and_rows_go_whole_and_a_transposed_matrix_undoes_the_swap():
    def there_and_back(rank, x):
        y = ops.AlltoAllVC(block_size=2)(x, MATRIX)
        rows = ops._AllSwap()(x.reshape(-1, 2), *(tensor(n[rank], "int64") * 2 for n in (SENT, RECEIVED)))
        return y, rows, ops.AlltoAllVC(block_size=2, transpose=True)(y, MATRIX)

    first, second = on_ranks(there_and_back, range(8), [10, 11, 20, 21])
    assert first == [[0, 1, 10, 11, 20, 21], [[0, 1], [10, 11], [20, 21]], list(range(8))]
    assert second == [[2, 3, 4, 5, 6, 7], [[2, 3], [4, 5], [6, 7]], [10, 11, 20, 21]]


@covers("Send", "Receive", "InnerCommIsend", "InnerCommIrecv", "DistCommIsend", "DistCommIrecv")
def test_a_tensor_goes_down_a_pipeline():
    def stage(rank, x):
        if rank == 0:
            return ops.Send(5, 1)(x)
        if rank == 1:
            return ops.InnerCommIsend()(ops.Receive(5, 0, [-1], vm.float32)() + x, 2, W, 6)
        if rank == 2:
            return ops.DistCommIsend()(ops.InnerCommIrecv()(6, 1, (2,), W, vm.float32) + x, 3, W, 7)
        return after(ops.DistCommIrecv(), x, 7, 2, W)

    assert on_ranks(stage, [1, 2], 10, 100, [0, 0]) == [[1, 2], 0, 0, [111, 112]]


@covers("BatchISendIRecv", "NeighborExchange")
def test_a_ring_sends_and_receives_at_once():
    def batch(rank, x):
        return ops.BatchISendIRecv(
            ("isend", "irecv"), ((rank + 1) % 3, (rank - 1) % 3), [(1,)], [vm.float32]
        )((x,))

    def neighbours(rank, x):
        peers = [(rank + 1) % 3, (rank - 1) % 3]
        return ops.NeighborExchange(peers, peers, ([1], [1]), ([1], [1]), vm.float32)((x, -x))

    assert on_ranks(batch, [1], [2], [3]) == [[0, [3]], [0, [1]], [0, [2]]]
    assert on_ranks(neighbours, [1], [2], [3]) == [[[-2], [3]], [[-3], [1]], [[-1], [2]]]


@covers("NeighborExchangeV2", "NeighborExchangeV2Grad")
def test_a_halo_is_a_window_of_the_whole_image_and_its_gradient_adds_the_windows_up():
    image, (top, bottom, left, right) = np.arange(54.0).reshape(1, 1, 6, 9), (1, 2, 3, 1)
    around = [(-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1)]

    def window(rank, top=0, bottom=0, left=0, right=0):
        i, j = divmod(rank, 3)
        return (
            ...,
            slice(max(2 * i - top, 0), 2 * i + 2 + bottom),
            slice(max(3 * j - left, 0), 3 * j + 3 + right),
        )

    def call(rank, x):
        i, j = divmod(rank, 3)
        peers = [3 * (i + a) + j + b if {i + a, j + b} <= {0, 1, 2} else -1 for a, b in around]
        sent, received = (peers, (bottom, top, right, left)), (peers, (top, bottom, left, right))
        y = ops.NeighborExchangeV2(*sent, *received, "NCHW")(x)
        return y, ops.NeighborExchangeV2Grad(*received, *sent, "NCHW")(y * rank)

    halos, gradient = [window(rank, top, bottom, left, right) for rank in range(9)], np.zeros_like(image)
    for rank, halo in enumerate(halos):
        gradient[halo] += image[halo] * rank
    want = [[image[halo].tolist(), gradient[window(rank)].tolist()] for rank, halo in enumerate(halos)]
    assert on_ranks(call, *(image[window(rank)] for rank in range(9))) == want


@covers("AllGatherMatmul", "MatmulReduceScatter")
def test_a_fused_product_is_the_product_and_the_collective():
    weights = [tensor([[1], [0]]), tensor([[1], [-1]])]
    first, second = on_ranks(lambda rank, x: ops.AllGatherMatmul()(x, weights[rank], W, 2), *ROWS)
    assert first == [[[1], [3], [10], [30]], ROWS[0] + ROWS[1]] and second[0] == [[-1], [-1], [-10], [-10]]

    def scattered(rank, x):
        return ops.MatmulReduceScatter()(x, weights[rank].T, W, 2, trans_x2=True)

    assert on_ranks(scattered, *ROWS) == [[[1 - 10]], [[3 - 10]]]


@covers("MatmulAllReduceAddRmsNorm")
def test_the_bias_of_each_rank_is_summed_and_the_residual_is_added_once():
    def call(_, x):
        bias, residual, gamma = tensor([0, 1]), tensor([[[-2, -1]]]), tensor([5, 10])
        return ops.MatmulAllReduceAddRmsNorm()(x, tensor([[1, 2]]), bias, residual, gamma, 0.0, W)

    # y = 3 * [1, 2] + 2 * [0, 1] + [-2, -1], and its root mean square is 5.
    assert on_ranks(call, [[1]], [[2]]) == [[[[[1, 7]]], [[[1, 14]]]]] * 2


@covers("SyncBatchNorm", "SyncBatchNormGrad")
def test_sync_batch_norm_is_batch_norm_of_the_whole_batch():
    x, dy = np.random.default_rng(0).normal(size=(2, 6, 2, 1, 3))
    scale, bias = tensor([2, -1]), tensor([0.5, 3])

    def step(forward, backward, x, dy):
        mean, variance = tensor([1, 2]), tensor([3, 4])
        y, _, _, *taken = forward(tensor(x), scale, bias, mean, variance)
        return plain((y, mean, variance, *backward(tensor(dy), tensor(x), scale, *taken)))

    pair = ops.SyncBatchNorm(group=W, device_num=3), ops.SyncBatchNormGrad(group=W, device_num=3)
    results = vm.run_ranks([step] * 3, [(*pair, *rows) for rows in zip(np.split(x, 3), np.split(dy, 3))])
    whole = ops.BatchNorm(True), lambda *args: ops.BatchNormGrad(True)(*args, scale)
    y, mean, variance, dx, dscale, dbias = step(*whole, x, dy)
    for got, own_y, own_dx in zip(results, np.split(y, 3), np.split(dx, 3)):
        assert_same(got, (own_y, mean, variance, own_dx, dscale / 3, dbias / 3), atol=1e-6)


@covers("_GetTensorSlice")
def test_each_rank_gets_the_tile_at_its_place_in_the_grid():
    def tiles(tensor_map, shape):
        return on_ranks(
            lambda _, x: ops._GetTensorSlice()(x, (2, 2), tensor_map, shape, (2, 2)), *[[1, 2, 3, 4]] * 4
        )

    assert tiles((1, 0), ()) == [1, 2, 3, 4] and tiles((0, 1), ()) == [1, 3, 2, 4]
    assert tiles((-1, 1), (2,)) == [[1, 3], [1, 3], [2, 4], [2, 4]]


OF_ONE = [
    "_VirtualOutput",
    "_VirtualPipelineEnd",
    "_VirtualDiv",
    "_MirrorOperator",
    "AShardIdentity",
    "Reshard",
]
OF_TWO = ["_VirtualAdd", "_VirtualAssignAdd", "_VirtualAccuGrad", "_VirtualAssignKvCache"]
OF_TWO += ["_MirrorMiniStepOperator", "_MirrorMicroStepOperator"]


@covers(*OF_ONE, *OF_TWO, "_VirtualDataset")
def test_the_markers_of_automatic_sharding_do_nothing_going_forward():
    x, y = tensor([1, 2]), tensor([10, 20])
    for name in OF_ONE + OF_TWO:
        gives(getattr(ops, name)()(x, *[y] * (name in OF_TWO)), [1, 2])
    gives(ops._VirtualDiv(4)(x), [1, 2])
    assert listed(ops._VirtualDataset()(x, y)) == [[1, 2], [10, 20]]


@pytest.mark.parametrize("path", sorted((DATA / "ranks/exports").iterdir()), ids=lambda path: path.stem)
def test_an_exported_collective_has_the_type_that_mindspore_inferred(path):
    program = vm.load(path)
    assert program.communicates and vm.verify(program) == []
