"""Which recipe each op takes, and why the others have none. Names lack a trailing underscore."""

from collections.abc import Callable

from torchloupe.analysis.kinds import words
from torchloupe.thnets.recipes import arithmetic, channels, convolutions, pools
from torchloupe.thnets.recipes.values import Value

_RECIPES: dict[str, Callable[..., Value]] = {
    "abs absolute": arithmetic.absolute,
    "adaptive_avg_pool2d": pools.adaptive_avg_pool2d,
    "add radd": arithmetic.add,
    "addmm": channels.addmm,
    "avg_pool2d": pools.avg_pool2d,
    "batch_norm": arithmetic.batch_norm,
    "cat concat concatenate": channels.cat,
    "clamp clip clamp_min": arithmetic.clamp,
    "clamp_max": arithmetic.clamp_max,
    "constant_pad_nd": convolutions.constant_pad,
    "conv2d": convolutions.conv2d,
    "conv_transpose2d": convolutions.conv_transpose2d,
    "convolution": convolutions.convolution,
    "div divide truediv true_divide": arithmetic.div,
    "dropout dropout1d dropout2d dropout3d feature_dropout": arithmetic.dropout,
    "alpha_dropout feature_alpha_dropout": arithmetic.dropout,
    "hardsigmoid": arithmetic.hardsigmoid,
    "hardtanh": arithmetic.hardtanh,
    "hstack": channels.hstack,
    "interpolate": convolutions.interpolate,
    "leaky_relu": arithmetic.leaky_relu,
    "linear": channels.linear,
    "matmul mm": channels.matmul,
    "max": arithmetic.max_of_two,
    "max_pool2d max_pool2d_with_indices": pools.max_pool2d,
    "maximum fmax": arithmetic.maximum,
    "mean": pools.mean,
    "min": arithmetic.min_of_two,
    "minimum fmin": arithmetic.minimum,
    "mul multiply rmul": arithmetic.mul,
    "neg negative": arithmetic.neg,
    "pad": convolutions.pad,
    "prelu": arithmetic.prelu,
    "relu": arithmetic.relu,
    "relu6": arithmetic.relu6,
    "rrelu": arithmetic.rrelu,
    "rsub": arithmetic.rsub,
    "rtruediv": arithmetic.rdiv,
    "softmax special_softmax": arithmetic.softmax,
    "softmin": arithmetic.softmin,
    "sub subtract": arithmetic.sub,
    "sum": pools.total,
    "threshold": arithmetic.threshold,
}
_REASONS = {
    "sigmoid tanh gelu silu elu selu celu mish glu softplus softsign hardswish log_sigmoid "
    "log_softmax exp log sqrt rsqrt pow square erf sin cos reciprocal normalize": (
        "the runtime has only piecewise linear functions, and softmax"
    ),
    "layer_norm group_norm instance_norm rms_norm local_response_norm": (
        "it normalises by statistics of the input"
    ),
    "scaled_dot_product_attention multi_head_attention_forward bmm einsum bilinear": (
        "the runtime has no attention and no general product"
    ),
    "lstm gru rnn_tanh rnn_relu lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell": (
        "the runtime has no recurrent layers"
    ),
    "conv1d conv3d conv_transpose1d conv_transpose3d max_pool1d max_pool3d avg_pool1d avg_pool3d "
    "adaptive_avg_pool1d adaptive_avg_pool3d": "the runtime has only 2-D convolutions and pools",
    "adaptive_max_pool2d adaptive_max_pool2d_with_indices": "the runtime has no adaptive max pool",
    "setitem copy fill zero index_put masked_fill": "it overwrites elements of a tensor",
}


RECIPES = {name: recipe for names, recipe in _RECIPES.items() for name in names.split()}
REASONS = {name: reason for names, reason in _REASONS.items() for name in names.split()}
# These keep the elements and their order.
RESHAPES = words("""view view_as reshape reshape_as flatten unflatten ravel squeeze unsqueeze clone
    contiguous detach data alias requires_grad to type type_as float cpu cuda positive pos
    double half bfloat16 long int""")
# These move elements by a pattern, which is found by running them on the elements' indices.
MOVES = words("""getitem narrow select chunk split split_with_sizes tensor_split unbind flip roll
    index_select permute transpose swapaxes swapdims movedim moveaxis t T mT expand expand_as repeat
    tile repeat_interleave channel_shuffle""")
# These take only a shape, a dtype or a device from their tensors, or from all but the first.
READ_NO_VALUES = words("zeros_like ones_like full_like new_zeros new_ones new_full")
READ_ONLY_FIRST = words("to type_as view_as reshape_as expand_as")
PRODUCTS = words("mul multiply div divide truediv true_divide matmul mm linear")
RANDOM = words("""rand randn randint randperm rand_like randn_like randint_like bernoulli normal
    uniform random exponential multinomial poisson""")
