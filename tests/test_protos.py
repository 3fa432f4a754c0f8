"""The protobuf classes."""

import pickle

import pytest
from written import run

import tfrio


def example():
    feature = {
        "b": tfrio.Feature(bytes_list=tfrio.BytesList(value=[b"x"])),
        "f": tfrio.Feature(float_list=tfrio.FloatList(value=[1.0])),
        "i": tfrio.Feature(int64_list=tfrio.Int64List(value=[1, 2])),
    }
    return tfrio.Example(features=tfrio.Features(feature=feature))


def test_messages_have_tensorflows_wire_format():
    expected = "0a28 0a0a0a016212050a030a0178 0a0d0a016612081206 0a040000803f 0a0b0a016912061a040a020102"
    assert example().SerializeToString(deterministic=True) == bytes.fromhex(expected)
    assert example() == tfrio.Example.FromString(tfrio.serialize_example({"b": "x", "f": 1.0, "i": [1, 2]}))


def test_messages_unpickle_in_a_new_process(tmp_path):
    lists = tfrio.FeatureLists(feature_list={"a": tfrio.FeatureList(feature=[tfrio.Feature()])})
    messages = [example(), tfrio.SequenceExample(feature_lists=lists), example().features.feature["i"]]
    code = "import pickle, sys; pickle.dump(pickle.load(sys.stdin.buffer), sys.stdout.buffer)"
    assert pickle.loads(run(code, tmp_path, input=pickle.dumps(messages), check=True).stdout) == messages


def test_protobuf_is_imported_only_on_use(tmp_path):
    code = """
        import sys
        tfrio.serialize_example({"a": 1})
        assert "google.protobuf" not in sys.modules and "fsspec" not in sys.modules and "Example" in dir(tfrio)
        from tfrio import Example
    """
    run(code, tmp_path, check=True)
    with pytest.raises(AttributeError, match="Sample"):
        _ = tfrio.Sample
