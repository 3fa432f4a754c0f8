"""Expressions that must mean the same under TensorFlow and tfrio.compat, and the arrays that they may name."""

import io
import wave

import numpy as np
from PIL import Image

rng = np.random.default_rng(0)


def floats(*shape):
    return rng.normal(size=shape).astype(np.float32)


def strings(*items):
    return np.array(items[0] if len(items) == 1 else items, object)


def encoded(pixels, kind):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind)
    return strings(buffer.getvalue())


def sound():
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((2, 2, 8000, 0, "NONE", ""))
        file.writeframes(rng.integers(-3000, 3000, 40).astype("<i2").tobytes())
    return strings(buffer.getvalue())


photo = rng.integers(0, 256, (13, 18, 3)).astype(np.uint8)

ARRAYS = {
    "f": np.float32(1.5),
    "f0": floats(0),
    "f03": floats(0, 3),
    "f3": floats(3),
    "f21": floats(2, 1),
    "f23": floats(2, 3),
    "f33": floats(3, 3),
    "f234": floats(2, 3, 4),
    "f64": floats(64),
    "p23": rng.uniform(0.1, 0.9, (2, 3)).astype(np.float32),
    "odd": np.array([np.nan, np.inf, -np.inf, 0.5, 1.5, -2.5, 0], np.float32),
    "d23": rng.normal(size=(2, 3)),
    "h3": floats(3).astype(np.float16),
    "i": np.int32(1),
    "i0": np.zeros(0, np.int32),
    "i2": np.array([3, 2], np.int32),
    "i3": np.array([2, -3, 5], np.int32),
    "i23": np.array([[7, -7, 0], [1, 9, -4]], np.int32),
    "ids": np.array([2, 0, 2, 1, 0], np.int32),
    "at": np.array([[0, 1], [1, 2]], np.int32),
    "l": np.int64(2),
    "l3": np.array([2**40, -5, 300], np.int64),
    "l23": np.array([[0, 4, 0], [5, 0, 1]], np.int64),
    "u3": np.array([0, 200, 255], np.uint8),
    "w3": np.array([0, 300, 65535], np.uint16),
    "yes": np.True_,
    "b2": np.array([True, False]),
    "b3": np.array([True, False, True]),
    "b23": np.array([[True, False, True], [False, False, True]]),
    "s": strings(b" Hello  w\xc3\xb6rld/a.b "),
    "s0": np.zeros(0, object),
    "s3": strings(b"a b", b"", b"c,d,,e\0"),
    "s22": strings([b"a", b"bb"], [b"c c", b""]),
    "digits": strings(b"12", b"-3", b" 7 "),
    "keys": strings(*(rng.bytes(n) for n in (0, 1, 3, 4, 7, 8, 16, 17, 32, 33, 64, 65, 128, 129, 300))),
    "bad": strings(b"a\xffb\x01", "é仅".encode() + b"\xe4\xbb", b""),
    "csv": strings(b'1,"a,""b""",2.5', b",x,", b" 3 ,NA,0x10"),
    "raw": strings(bytes(range(16))),
    "raw2": strings(bytes(range(8)), bytes(range(8, 16))),
    "img": photo,
    "fimg": (photo / 255).astype(np.float32),
    "imgs": rng.uniform(size=(2, 6, 5, 3)).astype(np.float32),
    "jpeg": encoded(photo, "JPEG"),
    **{kind: encoded(photo, kind) for kind in ("gif", "bmp", "webp")},
    "png": encoded(photo, "PNG"),
    "wav": sound(),
}
ARRAYS = {name: np.asarray(value) for name, value in ARRAYS.items()}


def lines(text):
    return [line.strip() for line in text.strip().splitlines() if line.strip()]


def every(template, *choices):
    """The template with each combination of the space-separated choices."""
    filled = [template]
    for number, words in enumerate(choices):
        filled = [text.replace(f"${number}", word) for text in filled for word in words.split()]
    return filled


ARITHMETIC = [
    *every("f23 $0 $1", "+ - * / // % < >= == !=", "f3 2 i3"),
    *every("i23 $0 2", "+ - * / // % ** <= > & | ^"),
    *every("$0", "i23//i3 i23%i3 i23/i3 u3/u3 u3+u3 l3*l3 2-f23 2.5/f3 f21*f3 f03+f3 h3*h3 d23*0.1 i23//0 i23*0.5"),
    *every("$0", "-f23 abs(i23) ~b3 b23&b3 b23|True b3^b3 s3+'x' s3==b'' f23+f21[:,0] p23**f3 f23@f33 f3==None"),
    "np.arange(3, dtype=np.float32) + f3",
    "f3 * np.array([1, 2, 3])",
    "f23 - [1, 2, 3]",
    *every("tf.math.$0(f23, f3)", "add subtract multiply divide truediv maximum minimum squared_difference atan2"),
    *every("tf.math.$0(i23, i3)", "equal not_equal less less_equal greater greater_equal floordiv floormod"),
    *every("tf.$0(i23, i3)", "truncatediv truncatemod compat.v1.div bitwise.bitwise_and bitwise.bitwise_xor"),
    *every("tf.math.$0(f23, [0., 1., 2.])", "divide_no_nan multiply_no_nan"),
    *every("tf.bitwise.$0(i23, 2)", "left_shift right_shift bitwise_or"),
    *every("tf.math.$0(b23, b3)", "logical_and logical_or logical_xor"),
    *every("tf.math.$0(p23)", "sqrt rsqrt exp expm1 log log1p reciprocal sin cos tan asin acos atan sinh cosh tanh"),
    *every("tf.math.$0(p23)", "asinh atanh sigmoid softplus erf square negative real imag conj softmax log_softmax"),
    *every("tf.math.$0(odd)", "floor ceil round rint sign abs is_nan is_inf is_finite"),
    *every("tf.math.$0(i23)", "sqrt round sign square"),
    *every("tf.cast($0, tf.$1)", "i23 l3 u3 b3", "int32 uint8 int8 float32 float16 bool"),
    *every("tf.cast(f23 * 3, tf.$0)", "int32 int64 float64 bool"),
    *every("tf.saturate_cast($0, tf.$1)", "l3 f23*1e10 f23*200", "int32 uint8"),
    *every("tf.compat.v1.to_$0(l3)", "float int32 int64 double"),
    *every("tf.bitcast($0, tf.$1)", "f23 at", "uint8 int32"),
    *lines("""
    tf.cast(s3, tf.int32)
    tf.cast(0.1, tf.float64)
    tf.bitcast(at, tf.int64)
    tf.math.acosh(p23 + 1)
    tf.atan2(x=f23, y=f3)
    tf.math.xlogy(p23, p23)
    tf.math.angle(tf.complex(f23, f3))
    tf.abs(tf.complex(f3, f3))
    tf.nn.relu(f23)
    tf.maximum(0.0, f23)
    tf.add(1, 2)
    tf.constant([1, 2]) != tf.constant([1, 2, 3])
    tf.add_n([f23, f23, p23])
    tf.scalar_mul(2.0, f23)
    tf.clip_by_value(f23, -0.5, f)
    tf.clip_by_value(i23, 0, 5)
    tf.logical_and(i3, i3)
    tf.where(b23, f23, 0)
    tf.where(b3, s3, 'none')
    tf.where(b2, f23, f23)
    tf.compat.v1.where(b2, f23, -f23)
    tf.where(b23)
    tf.where(i0 > 0)
    """),
]

REDUCTIONS = [
    *every("tf.reduce_mean(tf.RaggedTensor.from_row_lengths(i23, [0, 2]), $0)", "None 2"),
    *every("tf.math.reduce_$0($1)", "sum mean prod min max", "f234 i23 f0 f234,1 f234,[0,-1],True i23,-1 f03,0 u3"),
    *every("tf.math.reduce_$0($1)", "std variance logsumexp", "f234 f234,-1"),
    *every("tf.reduce_$0($1)", "any all", "b23 b23,0 i23"),
    *every("tf.$0($1)", "argmax argmin", "f23 f234,-1 i23,1,tf.int32 f0 b3 h3"),
    *every("tf.$0($1)", "argmax argmin", "odd odd[:1] odd[:2] odd[:3:2] odd[3::-3]"),
    *every("tf.nn.$0($1)", "softmax log_softmax", "f23+1e6 f23*0-1e30 f234+1e6,1 odd[2:]"),
    *every("tf.math.bincount($0)", "ids[:3],l3*2**20+1 ids[:3],l3,1,2 i3,l3"),
    *every("tf.math.$0(i23, $1)", "cumsum cumprod", "0 1,True -1,False,True 1,True,True"),
    *every("tf.$0($1)", "sort argsort", "f23 f23,0,'DESCENDING' ids"),
    *every("tf.norm(f23, $0)", "'euclidean' 1,1 np.inf,0,True"),
    *every("tf.math.unsorted_segment_$0(f33, [2, 0, 2], 3)", "sum max min"),
    *lines("""
    tf.reduce_sum(f23, 2)
    tf.compat.v1.reduce_sum(f23, reduction_indices=[1], keep_dims=True)
    tf.compat.v1.argmax(f23, dimension=1)
    tf.math.count_nonzero(l23, 1)
    tf.math.l2_normalize(f23, 1)
    tf.nn.moments(f234, [0, 1])
    tuple(tf.math.top_k(f234, 2))
    tuple(tf.unique(ids))
    tuple(tf.unique_with_counts(s3))
    tf.searchsorted([-1., 0., 1.], f3)
    tf.searchsorted(f0, f3)
    tf.searchsorted(f3, f0)
    tf.math.segment_sum(f33, [0, 0, 2])
    tf.math.bincount(ids, minlength=5)
    tf.histogram_fixed_width(f64, [-1., 1.], 7)
    tf.histogram_fixed_width(tf.cast(u3, tf.int32), [0, 255], nbins=256)
    tf.histogram_fixed_width(odd, [0., 1.], 3)
    tf.histogram_fixed_width(f3, [1., 1.], 3)
    tf.math.bincount(ids, weights=f64[:5], maxlength=2)
    tf.matmul(f23, f23, transpose_b=True)
    tf.matmul(f23, f23)
    tf.matmul(f33, f234)
    tf.linalg.matvec(f23, f3)
    tf.tensordot(f23, f33, 1)
    tf.tensordot(f234, f23, [[0, 1], [0, 1]])
    tf.linalg.inv(f33)
    tf.einsum('ij,ijk->ki', f23, f234)
    tf.linalg.band_part(f33, -1, 0)
    """),
]

CREATION = [
    *every("tf.constant($0)", "1 1.5 2**40 True 'é' [] [[1,2.5]] [b'a','b'] 1,tf.float64 1.5,tf.int32 'a',tf.int32"),
    *every("tf.constant($0)", "7,shape=[2,2] [1,2,3,4],shape=(2,2) [1,2,3],shape=[2] [[1],[2,3]] None np.arange(3)"),
    *every("tf.convert_to_tensor($0)", "[f,2.0] [[i,2],i2] f3,tf.float64 range(3) np.array(['a','bc']) [np.uint8(1)]"),
    *every("tf.$0($1)", "zeros ones", "[2,3] i2,tf.int64 [i,0] (),tf.bool 3"),
    *every("tf.$0($1)", "zeros_like ones_like", "f23 i23,tf.float32 b3"),
    *every("tf.range($0)", "5 i,7,2 l 1.,2.,.25 5,0,-2 3,dtype=tf.float32 0 3,1 0,1,0.1,tf.float64"),
    *every("tf.one_hot($0)", "i,3 i3,4 at,3,axis=0 ids,3,5,-1 u3,2,dtype=tf.int64 i0,2"),
    *lines("""
    tf.zeros([2], tf.string)
    tf.zeros_like(s3)
    tf.zeros(tf.TensorShape([2, 3]))
    tf.fill(i2, f)
    tf.fill([2], 'a')
    tf.linspace(0., f, 4)
    tf.eye(2, 3, [2])
    tf.sequence_mask(i2)
    tf.sequence_mask(at, 4, tf.float32)
    tf.meshgrid(i3, i2)
    tf.meshgrid(f3, f3[:2], f3[:1], indexing='ij')
    """),
]

SHAPING = [
    *every("tf.$0($1)", "shape size rank identity", "f234 f s3 f03"),
    *every("tf.reshape(f23, $0)", "[-1] (3,2) [1,-1,2] i2 [i,-1] [4] [-1,-1] tf.shape(f23)[-1:]*2"),
    *every("tf.expand_dims(f23, $0)", "0 1 -1 [2] 4"),
    *every("tf.squeeze($0)", "f21 f21,1 f21,[-1] f21,0 f23"),
    *every("tf.transpose(f234$0)", ", ,[1,0,2] ,[0,1]"),
    *every("tf.concat($0)", "[f23,f21],1 [f23,f03],0 [f23,f23],-1 [i3,[1]],0 [s3,s0],0 [f23,f21],0 [f3,i3],0 [f3],0"),
    *every("tf.stack($0)", "[f23,p23] [f23,p23],-1 [i,2,3] [s,s] [f3,f23] [f3,[1,2,3]],1"),
    *every("tf.unstack($0)", "f23,2 f23,3,1 i3,2 tf.shape(f23)"),
    *every("tf.split($0)", "f234,2,2 f23,[1,-1],1 f23,2,1"),
    *every("tf.tile($0)", "f23,[2,1] f23,i2 s3,[0] f23,[2]"),
    *every("tf.repeat($0)", "f23,2 f23,[1,2],0 f23,i2,0 f,3 s3,2,-1"),
    *every("tf.pad(f23, [[1, 0], [2, 1]], $0)", "'CONSTANT' 'REFLECT' 'SYMMETRIC' constant_values=f 'WRAP'"),
    *every("f234[$0]", "0 -1 1,2,3 :,1 ...,None 1:,::2 ::-1,...,-3:-1 None,:,None i i:,:i+1 :,i,::-i 5 0,0,0,0 9: b2"),
    *every("tf.slice(f23, $0)", "[0,1],[2,-1] [i,0],[1,2] [0,0],[3,1] [0,3],[1,0]"),
    *every("tf.gather($0)", "f33,ids f234,at,axis=1 s3,i f33,[3] f33,[-1] f23,at,batch_dims=1 [5,6,7],ids f33,i0"),
    *every("tf.gather($0)", "f234,at,axis=2,batch_dims=1 np.eye(3),ids,axis=1 f23,[2,0],axis=-1"),
    *every("tf.gather_nd($0)", "f23,at f234,at f234,[[1]] f234,at,1 f23,[[2,0]]"),
    *every("tf.gather_nd($0)", "f23,at[:,:0] f23,i0 f23,tf.zeros([2,4,0],tf.int32),1"),
    *every("tf.boolean_mask($0)", "f23,b2 f23,b23 f23,b3,1 s3,b3 f23,b3"),
    *every("tf.tensor_scatter_nd_$0(f23, at, [5., -5.])", "update add sub max min"),
    *lines("""
    tf.shape(f23, tf.int64)
    tf.compat.v1.squeeze(tf.compat.v1.expand_dims(f21, dim=0), squeeze_dims=[2])
    tf.compat.v1.zeros_like(tensor=f23)
    tf.reshape(f03, [-1, 3])
    tf.reshape(f21[:1], [])
    tf.ensure_shape(f23, [None, 3])
    tf.ensure_shape(f23, [3, None])
    tf.linalg.matrix_transpose(f234)
    tf.pad(s3, [[1, 1]])
    tf.pad(i3, [[0, 5 - tf.shape(i3)[0]]], constant_values=-1)
    tf.pad(i3, [[-1, 0]])
    tf.pad(i3, [[3, 0]], 'REFLECT')
    tf.reverse(f234, [0, -1])
    tf.roll(f23, i, 1)
    tf.broadcast_to(f3, [2, 3])
    tf.broadcast_to(f3, i2)
    tf.broadcast_to(f3, [i + 1, 3])
    tf.strided_slice(f234, [0, 1], [2, 3], [1, 2], shrink_axis_mask=1)
    tf.tensor_scatter_nd_update(f23, [[1]], [f3])
    tf.tensor_scatter_nd_update(f23, [[2]], [f3])
    tf.scatter_nd([[1], [1], [0]], f3, [4])
    tf.dynamic_partition(f3, [1, 0, 1], 2)
    tf.nn.embedding_lookup(f33, at)
    tf.zeros([tf.shape(f234)[0], tf.shape(f234)[-1]])
    """),
]

STRINGS = [
    *every("tf.strings.$0($1)", "length lower upper strip bytes_split", "s s3 s22"),
    *every("tf.strings.split($0)", "s s3 s22 s0 s3,',' s3,',',1 s3,',',0 s,maxsplit=0 s,'/'"),
    *every("tf.strings.as_string($0)", "i23 f3 b3 f3,2 f3,3,True i3,width=4,fill='0' f3,shortest=True"),
    *every("tf.strings.to_number($0)", "digits digits,tf.int32 s3"),
    *every("tf.strings.reduce_join($0)", "s22 s22,0 s22,-1,True,'-' s22,[0,1] tf.strings.split(s3),-1,separator='+'"),
    *every("tf.strings.substr($0)", "s,1,4 s,-3,2 s3,0,2 s,8,3,'UTF8_CHAR' s3,1,1"),
    *lines(r"""
    tf.strings.length(s, 'UTF8_CHAR')
    tf.strings.upper(s, 'utf-8')
    tf.strings.split(s, '/')[-1]
    tf.compat.v1.string_split(s3, ', ')
    tf.compat.v1.string_split(s3, ',', skip_empty=False)
    tf.compat.v1.strings.split(s3, ',')
    tf.strings.to_hash_bucket_fast(keys, 2**62)
    tf.strings.join([s3, 'x', s3], '_')
    tf.strings.regex_replace(s, r'(\w+)\.', r'<\1>')
    tf.strings.regex_replace(s3, '[[:punct:]]*', '-')
    tf.strings.regex_full_match(s3, '.*b')
    tf.strings.unicode_split(s, 'UTF-8')
    tf.strings.unicode_decode(s3, 'UTF-8')
    tf.strings.unicode_encode(tf.strings.unicode_decode(s, 'UTF-8'), 'UTF-8')
    tf.strings.format('{} and {}', (i, i3))
    tf.strings.format('{}!', s)
    tf.io.encode_base64(keys)
    tf.io.decode_base64(tf.io.encode_base64(keys, pad=True))
    tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(['a', 'bb'], [4, 5]), -1).lookup(s22)
    tf.lookup.StaticVocabularyTable(tf.lookup.KeyValueTensorInitializer(['a'], np.int64([0])), 9)[s22]
    """),
]

SP, RT = "tf.sparse.from_dense(l23)", "tf.RaggedTensor.from_row_lengths(ids, [2, 0, 3])"
COMPOSITE = [
    text.replace("SP", SP).replace("RT", RT)
    for text in [
        *every("tf.sparse.$0", "to_dense(SP) to_dense(SP,-1) reorder(SP) transpose(SP) reshape(SP,[3,-1])"),
        *every("tf.sparse.$0", "expand_dims(SP,1) retain(SP,b3) to_indicator(SP,6) concat(1,[SP,SP]) reset_shape(SP)"),
        *every("tf.sparse.$0", "slice(SP,[0,1],[2,5]) reduce_sum(SP,1) map_values(tf.negative,SP) from_dense(s22)"),
        *every("RT.$0", "to_tensor() to_tensor(-1,shape=[4,2]) to_sparse() row_lengths() value_rowids() nrows()"),
        *every("RT.$0", "bounding_shape() merge_dims(0,1) flat_values with_row_splits_dtype(tf.int32)"),
        *every("RT[$0]", "0 -1,1 1: :,:2 :,-1: ::-1,::-1 :,0 ...,None"),
        *every("tf.reduce_$0(RT, $1)", "sum max mean", "None 1"),
        *every("tf.$0", "cast(RT,tf.float32) gather(RT,[2,0]) gather(f3,RT) concat([RT,RT],0) concat([RT,RT],1)"),
        *every("tf.$0", "ragged.boolean_mask(RT,RT>0) ragged.map_flat_values(tf.square,RT) zeros_like(RT) size(RT)"),
        *every("tf.RaggedTensor.$0", "from_tensor(l23,padding=0) from_tensor(f234,i2) from_row_splits(f3,[0,1,2])"),
        *every(
            "tf.RaggedTensor.$0",
            "from_value_rowids(f3,[0,0,2],4) from_row_starts(f3,[0,2]) from_sparse(RT.to_sparse())",
        ),
        *every("tf.reduce_$0(tf.cast(RT, tf.float32), 1)", "max min"),
        *every("tf.RaggedTensor.from_tensor(i23) * $0", "i3 i23 i23[:1] i23[:,:1] i3[:1] [1,2,3]"),
        *every("tf.RaggedTensor.from_tensor(f234) + $0", "f234 f234[0] f234[0,:1] f234[0,0] f234[:,:1]"),
        *every("tf.cast(RT, tf.int64) + $0", "[1] [[1],[2],[3]]"),
        *lines("""
        tf.cast(SP, tf.int32)
        tf.shape(SP)
        SP * 2
        tf.sparse.to_dense(tf.SparseTensor([[1], [0]], f3[:2], [3]))
        tf.sparse.to_dense(tf.SparseTensor([[3]], f3[:1], [3]))
        tf.sparse.fill_empty_rows(tf.SparseTensor([[1, 0]], f3[:1], [3, 2]), 9.)
        tf.compat.v1.sparse_to_dense(at, [2, 3], f)
        tf.compat.v1.sparse_to_dense(i2[::-1], [5], 1, -1)
        tf.io.serialize_sparse(SP)
        tf.io.serialize_many_sparse(SP)
        tf.io.deserialize_many_sparse(tf.stack([tf.io.serialize_sparse(SP)] * 2), tf.int64)
        RT * 2 + RT
        RT + [[1], [2], [3]]
        tf.where(RT > 0, RT, -1)
        tf.concat([[[9], [9], [9]], RT], 1)
        tf.ragged.constant([[[1, 2], []], [], [[3]]]).to_tensor()
        tf.ragged.constant([[[1, 2]], []], ragged_rank=1)
        tf.ragged.constant([], tf.int32, ragged_rank=1)
        tf.ragged.constant([[]], tf.int32, ragged_rank=2)
        RT.to_tensor(shape=tf.constant([-1, 4]))
        tf.ragged.range(i2)
        tf.ragged.stack([i3, i2])
        """),
    ]
]

METHODS = "'bilinear' 'nearest' 'bicubic' 'area' 'lanczos3' 'lanczos5' 'gaussian' 'mitchellcubic'"
BOXES = "tf.sort(tf.reshape(f64[:48],[1,12,4]))/3+0.5"
IMAGES = [
    *every("tf.image.resize(fimg, $1, $0)", METHODS, "[5,7] [20,31]"),
    *every("tf.image.resize(fimg, [5, 25], $0, antialias=True)", METHODS),
    *every("tf.compat.v1.image.resize_images(fimg, [7, 25], $0, $1)", "0 1 2", "False True"),
    *every("tf.image.resize($0)", "img,i2 imgs,(3,3) img,[9,9],preserve_aspect_ratio=True f23,[2,2] img,[0,2]"),
    *every("tf.image.$0($1)", "flip_left_right flip_up_down transpose rot90 per_image_standardization", "img imgs"),
    *every("tf.image.resize_with_crop_or_pad($0)", "img,8,21 img,16,5 imgs,i,4"),
    *every("tf.image.convert_image_dtype($0, tf.$1)", "u3 w3 p23 ids", "uint8 uint16 float32"),
    *every("tf.image.adjust_$0(fimg, $1)", "brightness contrast saturation gamma", "0.3 f"),
    *every("tf.image.adjust_$0(img, 0.3)", "brightness contrast gamma"),
    *every("tf.image.central_crop($0)", "img,0.6 imgs,0.875 img,1.0 img,1.5"),
    *every("tf.image.$0($1)", "rgb_to_yiq yiq_to_rgb rgb_to_yuv yuv_to_rgb total_variation", "fimg imgs"),
    *every("tf.image.$0($1)", "image_gradients sobel_edges", "imgs fimg[None] fimg"),
    *every("tf.image.$0($1)", "psnr ssim", "img,img//2,255 fimg,fimg[None]**2,1.0"),
    *every("tf.image.draw_bounding_boxes($0, $1, $2)", "fimg[None] fimg[None,...,:1]", BOXES, "None f23"),
    *every("tf.image.non_max_suppression(($0)[0], f64[:12], $1)", BOXES, "9 2,0.1 9,0.,0. 9,1.5"),
    *every("tf.image.non_max_suppression_with_scores(($0)[0], f64[:12] + 3, 9, 0.3, 1.5, $1)", BOXES, "0. 0.4"),
    *every("tf.image.crop_and_resize(imgs, $0)", "[[0,0,1,np.inf]],[0],[2,2] [[0,0,1,1]],[0,1],[2,2]"),
    *lines("""
    tf.image.ssim(fimg, fimg * fimg, 1, 4, return_index_map=True)
    tf.image.ssim_multiscale(fimg, fimg * fimg, 1, (0.2, 0.3, 0.5), 3)
    tf.image.non_max_suppression_overlaps(f33, f3, 3, 0.1)
    tf.image.crop_and_resize(imgs, [[0, 0, 1, 1]], [0], [0, 2])
    tf.image.pad_to_bounding_box(img[:0], 0, 0, 20, 20)
    tf.image.crop_to_bounding_box(img[..., :0], 0, 0, 2, 2)
    tf.image.adjust_gamma(fimg, -f)
    tf.compat.v1.image.resize_images(fimg, [5, 7], 3)
    tf.compat.v1.image.resize_bilinear(imgs, [4, 9], half_pixel_centers=True)
    tf.compat.v1.image.resize_nearest_neighbor(imgs, [4, 9])
    tf.compat.v1.image.resize_image_with_pad(img, 10, 10)
    tf.image.resize_with_pad(img, 20, 9)
    tf.image.resize(tf.tile(tf.cast(img, tf.int32) * -9, [1, 1, 3]), [1, 40])
    tf.image.resize(imgs[:0], [2, 2])
    tf.image.crop_and_resize(imgs, [[0.1, 0.2, 0.8, 1.3], [1, 0, 0, 1]], [1, 0], [3, 4])
    tf.image.rot90(img, i + 2)
    tf.image.extract_patches(imgs, [1, 2, 3, 1], [1, 2, 1, 1], [1, 2, 1, 1], 'VALID')
    tf.image.extract_patches(imgs, [1, 3, 2, 1], [1, 2, 2, 1], [1, 1, 1, 1], 'SAME')
    tf.image.crop_to_bounding_box(img, i, 2, 5, 6)
    tf.image.crop_to_bounding_box(img, 10, 2, 5, 6)
    tf.image.pad_to_bounding_box(imgs, i, 2, 8, 8)
    tf.image.convert_image_dtype(f23, tf.uint8, saturate=True)
    tf.image.rgb_to_hsv(fimg)
    tf.image.hsv_to_rgb(imgs)
    tf.image.rgb_to_grayscale(fimg)
    tf.image.grayscale_to_rgb(img[..., :1])
    tf.image.adjust_hue(fimg, -0.2)
    tf.image.adjust_hue(fimg - 0.5, 0.3)
    tf.image.adjust_saturation(fimg * 1.2 - 0.1, f)
    """),
]

CODECS = [
    *every(
        "tf.io.decode_raw($0)", "raw,tf.uint8 raw,tf.int32,False raw2,tf.int16 s3,tf.uint8 s3,tf.uint8,fixed_length=4"
    ),
    *every("tf.io.decode_jpeg(jpeg$0)", ", ,1 ,3,2 ,dct_method='INTEGER_ACCURATE' ,fancy_upscaling=False ,2"),
    *every("tf.io.decode_png(png$0)", ", ,1 ,4 ,dtype=tf.uint16"),
    *every("tf.io.decode_image($0, 3, $1, expand_animations=False)", "jpeg png gif bmp", "tf.uint8 tf.float32"),
    *every("tf.io.decode_image($0, $1, expand_animations=False)", "jpeg gif bmp webp", "0 1 4 0,tf.uint16"),
    *every("tf.io.decode_$0($1)", "jpeg gif bmp", "jpeg png gif bmp"),
    *every("tf.io.decode_webp($0)", "webp gif"),
    *every("tf.io.decode_jpeg(tf.strings.substr(jpeg, 0, 700) + $0)", r"b'' b'\xff\xd9'"),
    *every(
        "tf.nn.depthwise_conv2d(tf.cast(img, tf.float32)[None], "
        "tf.reshape(f64[:36], [3, 2, 3, 2]), [1, $0, $0, 1], '$1')",
        "1 2 3",
        "SAME VALID",
    ),
    *every(
        "tf.raw_ops.ImageProjectiveTransformV3(images=$0[None], "
        "transforms=[[1.83, .61, -9.37, -.43, 2.21, -3.137, .003, .007]], "
        "output_shape=[17, 19], fill_value=7., interpolation='$1', fill_mode='$2')",
        "tf.cast(img,tf.float32)",
        "NEAREST BILINEAR",
        "CONSTANT NEAREST REFLECT WRAP",
    ),
    *every("tf.io.serialize_tensor($0)", "f23 i s3 b3 f03"),
    *every("tuple(tf.audio.decode_wav(wav$0))", ", ,1,30"),
    *lines("""
    tf.io.decode_raw(s, tf.float64)
    tf.io.decode_jpeg(raw)
    tf.io.decode_and_crop_jpeg(jpeg, [0, 0, 13, 18], 3)
    tf.io.extract_jpeg_shape(jpeg)
    tf.io.extract_jpeg_shape(png)
    tf.io.is_jpeg(png)
    tf.io.decode_png(tf.io.encode_png(tf.stack([img, img // 2]))[1])
    tf.io.decode_png(tf.io.encode_png(img))
    tf.io.encode_jpeg(img, quality=80)
    tf.io.encode_jpeg(img[..., :1], 'grayscale', density_unit='cm', x_density=72)
    tf.image.adjust_jpeg_quality(img, 50)
    tf.io.parse_tensor(tf.io.serialize_tensor(f234), tf.float32)
    tf.io.parse_tensor(tf.io.serialize_tensor(f234), tf.int32)
    tf.signal.frame(f64, 10, 7, pad_end=True)
    tf.signal.frame(f234, 2, 1, axis=1)
    tf.abs(tf.signal.stft(f64, 20, 9))
    tf.signal.hamming_window(7)
    tf.signal.linear_to_mel_weight_matrix(5, 17)
    tf.signal.mfccs_from_log_mel_spectrograms(f234)
    """),
]

CONTROL = lines("""
    tf.cond(yes, lambda: f23 + 1, lambda: f23[:1])
    tf.cond(i > 1, lambda: (f3, {'a': i}), lambda: (-f3, {'a': i * 2}))
    tf.cond(i > 0, lambda: [i3], lambda: [i3 // (i - 1)])
    tf.case([(i > 1, lambda: f3), (i > 0, lambda: -f3)], lambda: f3 * 0)
    tf.switch_case(i + 5, [lambda: f, lambda: f * 2], lambda: f * 3)
    tf.while_loop(lambda n, x: n < 3 + i, lambda n, x: (n + 1, x * 2), (0, f3))
    tf.while_loop(lambda x: True, lambda x: [x + 1], [i3], maximum_iterations=4)
    tf.map_fn(lambda row: row * f3, f23)
    tf.map_fn(lambda pair: tf.cast(pair[0], tf.float32) + pair[1], (i23, f23), fn_output_signature=tf.float32)
    tf.map_fn(tf.range, i2, fn_output_signature=tf.RaggedTensorSpec([None], tf.int32))
    tf.vectorized_map(tf.reduce_sum, f23)
    tf.scan(lambda total, row: total + row, f33)
    tf.scan(lambda total, n: total * n, i3, i, reverse=True)
    tf.TensorArray(tf.float32, 3).write(0, f3).write(i, -f3).write(2, f3).stack()
    tf.TensorArray(tf.int32, 0, dynamic_size=True, infer_shape=False).write(0, i3).write(1, i2).concat()
    tf.TensorArray(tf.float32, 2).unstack(f23).read(i)
    tf.numpy_function(lambda x, y: (x * y, np.int64(3)), [f23, f3], [tf.float32, tf.int64])
    tf.py_function(lambda text: text.numpy().decode().upper(), [s], tf.string)
    tf.py_function(lambda x: int('x'), [i], tf.int32)
    tf.function(lambda x, n: {'y': x * n})(f3, 2)
    [tf.debugging.assert_equal(i3, i3), i][1]
    [tf.debugging.assert_less(i3, 3), i][1]
    [tf.debugging.assert_non_negative(i3), i][1]
    [tf.Assert(i > 1, [i3]), i][1]
    tf.debugging.check_numerics(odd, 'bad')
    tf.nest.map_structure(lambda a, b: a + b, {'x': f3, 'y': (i, l)}, {'x': f3, 'y': (i, l)})
""")
CONTROL.append(
    "tf.compat.v1.feature_column.input_layer({'b': i23, 'a': f21[:, 0]}, "
    "[tf.feature_column.numeric_column('b', 3), tf.feature_column.numeric_column('a', normalizer_fn=tf.abs)])"
)

KERAS = every("tf.keras.backend.$0", "argmax(f23) argmin(f23) argmax(f23,0) constant([1,2]) dot(f23,f33) dot(f23,f234)")
KERAS += every("tf.keras.backend.$0", "sqrt(f23) any(i23) all(i23,1) mean(b23) std(b3) tile(i3,2) one_hot(ids,3)")

EDGES = lines(r"""
    tf.reshape(tf.zeros([0, 6]), [0, -1, 3])
    tf.reshape(f03, [-1, 0])
    tf.saturate_cast(odd[1:], tf.float16)
    tf.bitwise.left_shift(i3, i3 * 10)
    tf.strings.format('{} {} {} {}', [f23, d23, l3, s3])
    tf.strings.regex_replace(s + 'a\n', 'a$', 'X')
    tf.strings.regex_replace(s + 'a\nb\nc', '(?m:(a)$)|b$', 'X')
    tf.strings.regex_replace(s + '.[$$(', r'\Q.[$\E+|\Q(', 'X')
    tf.strings.regex_replace(s + '\v', r'[^\s]\S|\W', 'X')
    tf.strings.regex_replace(s, '(?i)Ö|[:alpha:]|l{,2}', 'X')
    tf.audio.decode_wav(tf.strings.substr(wav, 0, 60))
    tf.compat.v1.nn.moments(f23, [1], None, 'name')
    tf.compat.v1.gather_nd(i23, at[:, :1], None, 1)
    tf.compat.v1.strings.length(s, None, 'UTF8_CHAR')
    tf.nn.embedding_lookup([f33], ids)
    tf.dynamic_partition(ids, ids, 2)
    tf.math.segment_sum(ids, ids)
    tf.RaggedTensor.from_value_rowids(ids, ids)
    tf.RaggedTensor.from_sparse(tf.sparse.from_dense(l23))
    tf.sparse.retain(tf.sparse.from_dense(l23), b2)
    tf.function(lambda x, n=1: x + n, input_signature=[tf.TensorSpec(None, tf.int64)] * 2)(x=l)
""")

TEXT = [
    *every("tf.strings.$0(bad, 'UTF-8'$1)", "unicode_decode unicode_split", ", ,'ignore' ,'strict' ,'replace',63 ,'x'"),
    *every("tf.strings.$0_with_offsets(bad, 'UTF-8', '$1')", "unicode_decode unicode_split", "replace ignore"),
    *every("tf.strings.unicode_encode(i23, 'UTF-16-BE'$0)", ", ,'ignore' ,'strict' ,'replace',63 ,'replace',-1"),
    *every("tf.strings.to_hash_bucket$0", "(keys,2**62) _strong(keys,2**62,[5,2**40]) _strong(keys,9,[5]) (keys,0)"),
    *every("tf.strings.to_number(s3[1] + '$0', tf.$1)", "0xF -0x1.8p1 1e 1_0 +3 F", "float32 int32"),
    *every("tf.strings.as_string($0, width=12, fill='0')", "odd tf.complex(f3,f3)"),
    *every("tf.strings.regex_replace(s + '1É', r'$0', 'X')", r"\p{Lu} [\pP\pN]+ \PL [^\p{Ll}]"),
    *every("tf.io.decode_base64(s3[1] + '$0')", "YQ YQ== YQ= YWJj==== YW=j Y"),
    *every("tf.io.decode_csv(csv, [7, 'd', 1.5]$0)", ", ,na_value='NA' ,use_quote_delim=False ,';' ,',,'"),
    *every("tf.io.decode_csv(csv, [[7], [.5]], select_cols=$0)", "[0,2] [2,0] [0,3] [0]"),
    *every("tf.io.decode_csv(s3[1] + '$0', ['d', 'e'])", 'a, , a a,b,c "a"b,c "a,b a"b,c "","" "a,",'),
    *lines("""
    tf.io.decode_csv(csv, [i0, 'd', 1.5])
    tf.io.decode_json_example(s3[1] + '{"features": {"feature": {"a": {"bytesList": {"value": ["YQ=="]}}}}}')
    tf.io.decode_json_example(s)
    tf.strings.unicode_decode(bad, 'UTF-8', replace_control_characters=True)
    tf.strings.split(s3, s22[0, 0])
    tf.strings.join([s22, s22[0]])
    tf.strings.join([])
    tf.strings.substr(s3, [0, 0, 1], 1)
    tf.compat.v1.strings.split(tf.strings.split(s3), ',', result_type='RaggedTensor')
    """),
]

FURTHER = [
    *every("tf.nn.conv2d(imgs, tf.reshape(f64[:36], [3, 2, 3, 2]), $0, '$1')", "1 2 [1,3,2,1]", "SAME VALID"),
    *every("tf.nn.conv2d(imgs, tf.reshape(f64[:36], [3, 2, 3, 2]), 1, '$0', dilations=2)", "SAME VALID"),
    *every("tf.sets.$0", "union(i23,i23*2) intersection(s22,s22[::-1]) difference(i23,i23[:,:1]) union(i23,i3)"),
    *every("tf.strings.split(tf.concat([s3, ['a', 'a b ', ' ', '']], 0), maxsplit=$0)", "1 2"),
    *every("tf.eye(2, batch_shape=[$0])", "i l"),
    *every("tf.clip_by_norm($0)", "f23,1. f23,.5,[1] f3,f21 f3*0,1."),
    *every("tf.roll($0)", "f,1,0 f23,[1],0 f23,i2,[0,0] f23,1,i"),
    *every(
        "[tf.debugging.assert_shapes([(f234, $0), (f23, ['a', 'b'])]), i][1]",
        "['a','b',4] [...,'b',None] ['b','a',4] ['a','b'] [2,3,5] ['*',4]",
    ),
    *lines("""
    tf.nn.conv1d(f234, tf.reshape(f64[:16], [2, 4, 2]), stride=2, padding='SAME')
    tf.nn.conv3d(imgs[None], tf.reshape(f64[:36], [1, 3, 2, 3, 2]), [1] * 5, 'VALID')
    tf.sets.difference(tf.sparse.from_dense(l23), l23[:, 1:], aminusb=False)
    tf.clip_by_global_norm([f23, f3], 1.)
    tf.compat.v1.clip_by_average_norm(f23, .1)
    tf.clip_by_value(f3, f21, 9.)
    tf.add_n([f23, f3])
    tf.unravel_index(ids, i2)
    tf.unravel_index(i + 5, i2)
    tf.dynamic_stitch([ids[:2], i * 4], [f23, f3])
    tf.one_hot(ids, 3, 1., 0)
    tf.where(np.array([1, 0, 1]), f3, 0.)
    tf.convert_to_tensor([f3, i3], tf.float64)
    tf.complex(odd[3:], odd[1:5])
    tf.saturate_cast(tf.complex(d23 * 1e39, d23), tf.complex64)
    tf.compat.v1.constant([1, 2], shape=[2, 1], verify_shape=True)
    """),
]

#: TensorFlow refuses most of these, though numpy would give each a meaning.
DOUBTFUL = [
    *every(
        "tf.$0", "fill(at,1.) reshape(f23,[[3,2]]) broadcast_to(f3,[[3]]) reverse(f23,0) slice(f3,0,1) concat([],0)"
    ),
    *every("tf.$0", "split(f23,0) squeeze(f21,[1,1]) strided_slice(f23,[0],[1,2]) norm(f23,'fro')"),
    *every("tf.$0", "sequence_mask(i2,[3]) math.top_k(f3,[1]) searchsorted(f3,f23) math.bincount(ids,minlength=[9])"),
    *every("tf.$0", "shape(f3,tf.float32) pad(f3,[[1,1]],constant_values=[1.]) compat.v1.where(b23[None],f23,f23)"),
    *every("tf.one_hot(ids, $0)", "-1 [3] 3,f3,0. 3,axis=-2"),
    *every("tf.strings.regex_replace(s, r'$0', '')", r"(?=a) (l)\1 l++"),
    *every("tf.io.decode_raw(raw, tf.int32, fixed_length=$0)", "0 -4 6"),
    *every("tf.RaggedTensor.from_tensor(f23).$0", "to_tensor(f3) merge_dims(1,0)"),
    *every("tf.ragged.$0", "stack(f23) stack([f,f]) boolean_mask(f23,i23) range(at) constant([[1],[2]],ragged_rank=3)"),
    *lines("""
    f23[..., ...]
    tf.sparse.to_dense(tf.sparse.from_dense(l23), l3)
    tf.strings.lower(bad, 'utf-8')
    tf.sparse.slice(tf.sparse.from_dense(l23), [0], [1])
    tf.ragged.range(i * 2000000000, -2000000000, -1500000000)
    """),
]

CASES = [*ARITHMETIC, *REDUCTIONS, *CREATION, *SHAPING, *STRINGS, *COMPOSITE, *IMAGES, *CODECS, *CONTROL, *KERAS]
CASES += [*EDGES, *TEXT, *FURTHER, *DOUBTFUL]
