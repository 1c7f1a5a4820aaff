import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from bayescnet._counts import stack_rows


@settings(max_examples=50)
@given(
    st.lists(st.tuples(st.integers(0, 30), st.floats(0, 1)), min_size=1, max_size=30),
    st.sampled_from([np.float32, np.int64]),
)
def test_stacked_blocks_equal_the_dense_rows(shapes, dtype):
    rng = np.random.default_rng(0)
    blocks = [rng.poisson(rate, (n_rows, 7)).astype(dtype) for n_rows, rate in shapes]
    stacked = stack_rows(map(sparse.csr_array, blocks))
    stacked.check_format()
    assert stacked.data.flags.writeable
    np.testing.assert_array_equal(stacked.toarray(), np.vstack(blocks), strict=True)
    assert stacked.indices.dtype == stacked.indptr.dtype == np.int32
