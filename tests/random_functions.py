"""Random functions from the whole table of `tfrio.jit`, and random elements for them."""

import linecache
import re
import warnings

import numpy as np

import tfrio
from tfrio import ops

DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split()  # noqa: SIM905
WORDS = [b"", b"a", b"b", b"ab", b"a\xff", b"word" * 5]

# A letter in braces is filled in: x, y and z with variables, s with a scalar, i with an integer scalar, w with strings,
# n with a small number, c with any of Python's, a and b with axes, and t with a dtype.
EXACT = [
    *(f"{{x}} {sign} {{y}}" for sign in "+ - * / // % == != < <= > >= & | ^ << >>".split()),  # noqa: SIM905
    *(f"{{x}} {sign} {{c}}" for sign in "+ - * / // % == < >= & | << >>".split()),  # noqa: SIM905
    *(f"{{c}} {sign} {{x}}" for sign in "- / // % <".split()),  # noqa: SIM905
    *(f"np.{name}({{x}})" for name in "sqrt sign floor ceil round isnan isfinite nan_to_num logical_not".split()),  # noqa: SIM905
    *(f"np.{name}({{x}}, {{y}})" for name in "minimum maximum logical_and logical_or logical_xor isin append".split()),  # noqa: SIM905
    *(f"np.{name}({{x}})" for name in "min max any all argmax argmin sort flip transpose zeros_like ones_like".split()),  # noqa: SIM905
    *(f"np.{name}({{x}}, {{a}})" for name in "min max any all argmax argmin sort flip squeeze expand_dims".split()),  # noqa: SIM905
    *"""
-{x}; abs({x}); ~{x}; {x} ** 2; {x}.astype({t}); {x}.T; {x}.size; {x}.ndim; {x}.shape[{a}]; {x}.shape[{a}] * {y}
{x}.shape[{a}] / 2 + {y}; np.round({x}, 1); np.clip({x}, {c}, {c}); np.clip({x}, {y}, {z}); {x}.clip(0, {y}.size)
np.where({x}, {y}, {z}); np.where({x} > 0, {y}, {n}); np.isin({x}, [0, 1, {n}]); np.digitize({x}, [-1, 0, 2])
np.digitize({x}, [3.5, 1, 0], True); np.searchsorted(np.sort({x}.ravel()), {y}); np.searchsorted([0, 2], {x}, 'right')
{x}.max({a}, keepdims=True); {x}.min(({a}, {b})); {x}.max(initial=1); np.argsort({x}, {a}, kind='stable')
{x}.astype(np.int32).sum({a}); ({x} > 0).sum(); {x}.astype(np.uint8).cumsum({a}); {x}.astype(np.int8).prod()
{x}.astype(np.int16) @ {y}.astype(np.int8); {x}.astype(np.int8) ** {n}; np.diff({x}); np.count_nonzero({x}, {a})
{x}[{n}]; {x}[{i}]; {x}[..., {n}]; {x}[{n}:]; {x}[:{n}]; {x}[{n}:{n}:{n}]; {x}[{i}:]; {x}[:, :{i}]; {x}[{i}::-1]
{x}[::{i}]; {x}[None]; {x}[..., None, ::-1]; {x}[{x} > 0]; {x}[{y} > 0]; {x}[..., {y} > 0]; {x}[[0, -1]]
{x}[{y}.astype(np.int64) % 2]; {x}[:, {y}.astype(np.int8) % 2]; {x}[[0, 0], [-1, 0]]; {x}[[0], :, {y}.astype(int) % 1]
{x}[0, :, [0, -1]]; {x}[:, 0, [0, -1]]; {x}[:, [[0], [-1]], [0, -1]]; np.take({x}, ops.arange({x}.shape[-1])[::-2], -1)
np.nonzero({x})[-1]
np.stack([{x}, {y}]); np.stack([{x}, {x}], {a}); np.concatenate([{x}, {y}], {a}); np.append({x}, {c})
np.hstack([{x}, {y}]); np.vstack([{x}, {x}]); np.pad({x}, ({n}, 1)); np.pad({x}, {i} % 3, constant_values=1)
np.pad({x}, (1, 4), 'edge'); np.pad({x}, 5, 'reflect'); np.pad({x}, (4, 0), 'symmetric'); np.pad({x}, 3, 'wrap')
{x}.reshape(-1); {x}.reshape({n}, -1); {x}.reshape({x}.shape[::-1]); np.moveaxis({x}, {a}, {b}); {x}.swapaxes({a}, {b})
np.broadcast_to({x}, {y}.shape); np.broadcast_to({x}, (2, *{x}.shape)); np.rot90({x}, {n})
np.rot90({x}, {i}, ({a}, {b}))
np.roll({x}, {n}); np.roll({x}, {i}, {a}); np.repeat({x}, 2, {a}); np.repeat({x}, {i} % 3); np.tile({x}, (2, {n} % 3))
np.repeat({x}, {y}.astype(int) % 3, {a}); np.tile({x}, {i} % 3); np.full_like({x}, {n}); np.full_like({x}, {s}, {t})
ops.take(np.arange(5.0), {x}.astype(int) % 5); ops.arange({i} % 5); ops.arange({n}, {i} % 7, {n})
ops.full({x}.shape, {s}); ops.one_hot({x}.astype(np.int8), 3); ops.lookup({x}.astype(np.int32), [2, 0], oov_buckets=3)
ops.hash_bucket({w}, 100); ops.lookup({w}, [b'ab', b''], default=7); {w} == {w}; {w} < b'ab'; np.isin({w}, [b'a', b'b'])
ops.hash_bucket(np.concatenate([{w}, {w}[::-1]]), 9); {w}[{w} != b'a']; np.where({w} > b'a', {w}, {w}[::-1])
{x} if {s} else np.flip({x}); {x}[0] if {x}.shape[0] else {x}.sum(0).astype({x}.dtype)
{x}.ravel()[1:] if {s} > 0 else {x}.ravel()
({s} > 0) and ({s} < 2); {s} < 0 or not {s}; 0 <= {i} < 3; {i} in (1, 2); max({i}, {i}.dtype.type(1))
""".replace("\n", ";")
    .strip(";")
    .split(";"),
]
# Their last bits may differ from numpy's, so nothing is built on them.
INEXACT = [
    *(f"np.{name}({{x}})" for name in "log log1p exp sin cos tanh sum mean std cumsum".split()),  # noqa: SIM905
    *(f"np.{name}({{x}}, {{a}})" for name in "sum mean std cumsum".split()),  # noqa: SIM905
    *["np.power({x}, {y})", "{x} ** {c}", "{x} @ {y}", "{x}.mean(({a}, {b}), keepdims=True)", "{x}.var(ddof=1)"],
]
STATEMENTS = [
    "{v} = {x}.copy()\n{v}[{v} > 0] = 0",
    "{v} = {x}.copy()\n{v}[{n}:] = {s}.astype({v}.dtype)",
    "{v} = {x}.copy()\n{v}[..., 0] += {v}[..., -1]",
    "{v} = {x}.copy()\nalias = {v}\nif {s}:\n    alias *= alias",
    "{v} = {x}\nfor turn in range(3):\n    if {i} == turn:\n        break\n"
    "    if {s}:\n        continue\n    {v} = {v} + {v}",
    "parts = {{'a': {x}[:]}}\nif {s} > 1:\n    parts['a'] = {x}[::-1]\nelif {s}:\n"
    "    parts['a'] = {x}[:1]\n{v} = parts['a']",
    "def first(a, b):\n    if a.size == 0:\n        return 0\n"
    "    if b:\n        return a.ravel()[0]\n    return a.max()\n"
    "{v} = first({x}.astype(np.int64), {s})",
]


def random_array(dice, dtype, shape):
    rng = np.random.default_rng(dice.getrandbits(32))
    if dtype == "string":
        return np.array(WORDS, object)[rng.integers(len(WORDS), size=shape)]
    if dtype.startswith("float"):
        odd = rng.choice([np.nan, np.inf, -np.inf, 1e3], shape)
        return np.where(rng.random(shape) < 0.03, odd, rng.integers(-12, 13, shape) / 4).astype(dtype)
    extremes = rng.integers(-(2**63), 2**63, shape)
    return np.where(rng.random(shape) < 0.05, extremes, rng.integers(-2, 5, shape)).astype(dtype)


def random_elements(dice, count):
    """The spec, and that many elements. Sizes are fixed or vary, and some are 0."""
    features, sizes = {}, [dice.choice([None, None, 0, 1, 2, 3, 3]) for _ in range(2)]
    axes = {"i": [], "s": [], "w": [0]} | {
        key: dice.choices([0, 1, 1], k=dice.choice([0, 1, 1, 2, 2, 3])) for key in "pqr"
    }
    dtypes = {key: dice.choice(DTYPES) for key in axes} | {"i": "int64", "w": "string"}
    for key, own in axes.items():
        shape = [sizes[axis] for axis in own]
        is_raw = key != "w" and None not in shape and dice.random() < 0.7
        features[key] = (tfrio.RawFeature if is_raw else tfrio.TensorFeature)(dtypes[key], shape)
    elements, least = [], dice.choice([0, 1])
    for _ in range(count):
        chosen = [dice.randint(least, 4) if size is None else size for size in sizes]
        elements.append(
            {key: random_array(dice, dtypes[key], [chosen[axis] for axis in axes[key]])[()] for key in axes}
        )
        elements[-1]["i"] = np.int64(dice.choice([-2, -1, 1, 1, 2, 3]))
    return features, elements


def as_record(features, element):
    def stored(key):
        is_raw = isinstance(features[key], tfrio.RawFeature)
        return element[key].tobytes() if is_raw else tfrio.serialize_tensor(element[key])

    return tfrio.serialize_example({key: stored(key) for key in features})


def _filled(dice, template, variables, name):
    def named(test):
        return dice.choice([key for key, value in variables.items() if test(np.asarray(value))])

    fillers = dict.fromkeys("xyz", lambda: named(lambda array: array.dtype.kind in "biuf"))
    fillers |= dict.fromkeys("ab", lambda: dice.randint(-2, 2))
    fillers |= {
        "s": lambda: named(lambda array: array.dtype.kind in "biuf" and not array.ndim),
        "i": lambda: "i",
        "w": lambda: named(lambda array: array.dtype == object and array.ndim),
        "n": lambda: dice.randint(-2, 3),
        "c": lambda: f"({dice.choice([0, 1, 2, -1, 7, 300, True, 0.5, -2.5])})",
        "t": lambda: f"np.dtype('{dice.choice(DTYPES)}')",
        "v": lambda: name,
    }
    chosen = {letter: fillers[letter]() for letter in "xyzv"}
    text = re.sub(r"\{(\w)\}", lambda found: str(chosen.get(found[1]) or fillers[found[1]]()), template)
    return text.replace("{{", "{").replace("}}", "}")


def _try(code, name, scopes):
    """Each element's value, if numpy gives all of them one type and rank, and leaves none to the processor."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", "invalid value encountered in cast")
        try:
            for scope in (trials := [dict(scope, np=np, ops=ops) for scope in scopes]):
                exec(code, scope)
        except Exception:
            return None
    values = [scope[name] for scope in trials]
    kinds = {(isinstance(value, np.ndarray | np.generic), np.asarray(value).dtype, np.ndim(value)) for value in values}
    if len(kinds) > 1 or np.asarray(values[0]).dtype.kind not in "biufO" or max(map(np.size, values)) > 3000:
        return None
    return values if isinstance(values[0], np.ndarray | np.generic | bool | int | float) else None


def random_function(dice, elements, statements=10):
    """The function, its source, and the templates that it uses."""
    scopes, lines, used = [dict(element) for element in elements], [], {}
    while len(lines) < statements:
        template, name = dice.choice(EXACT + INEXACT + STATEMENTS), f"v{len(lines)}"
        for _ in range(6):
            code = _filled(dice, template if template in STATEMENTS else "{v} = " + template.strip(), scopes[0], name)
            if values := _try(code, name, scopes):
                lines.append(code.replace("\n", "\n    "))
                used[name] = template
                for scope, value in zip(scopes, values, strict=True):
                    if template not in INEXACT and isinstance(value, np.ndarray | np.generic):
                        scope[name] = value
                break
    body = [
        *(f"{key} = row[{key!r}]" for key in elements[0]),
        *lines,
        f"return dict({', '.join(f'{v}={v}' for v in used)})",
    ]
    source = "\n    ".join(["def function(row):", *body]) + "\n"
    file = f"<function {hash(source)}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    exec(compile(source, file, "exec"), scope := {"np": np, "ops": ops, "__name__": "generated"})
    return scope["function"], source, used
