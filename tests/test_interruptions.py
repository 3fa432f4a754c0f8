"""Neither Ctrl-C nor a restart costs an element, or changes what later passes give."""

import contextlib
import itertools
import sys

import pytest
from damage import ID, examples, hit, ids, put
from written import run

import tfrio.compat as tf
from tfrio import Dataset, TFRecordDataset
from tfrio.errors import FailedPreconditionError

pytestmark = pytest.mark.filterwarnings("ignore::tfrio.errors.SkippedDataWarning")


def interrupted_at(call, dataset):
    """The elements of a pass in which the `call`th call to Python code is interrupted, and whether there was one."""
    calls, found, iterator = itertools.count(), [], iter(dataset)

    def interrupt(frame, event, _):
        if event == "call" and "tfrio" in frame.f_code.co_filename and next(calls) == call:
            raise KeyboardInterrupt  # which also takes this hook out

    try:
        sys.setprofile(interrupt)
        found.extend(iterator)
    except KeyboardInterrupt:
        return [*found, *iterator], True
    finally:
        sys.setprofile(None)
    return found, False


PIPELINES = {
    "skipping": lambda path: TFRecordDataset(path, on_error="skip").parse(ID).batch(2),
    "python": lambda path: TFRecordDataset(path).parse(ID).map(dict).ignore_errors().batch(2).unbatch(),
    "share": lambda path: TFRecordDataset(path, on_error="skip").parse(ID).batch(2).distribute(0, 1),
    "drop-in": lambda path: tf.data.Dataset.from_tensor_slices({"id": [0, 1, 3, 4, 5]}).batch(2).as_numpy_iterator(),
}


@pytest.mark.parametrize("build", PIPELINES.values(), ids=PIPELINES)
def test_ctrl_c_in_any_of_tfrios_python_costs_nothing(tmp_path, build):
    path = put(tmp_path / "data", hit(examples(6), 2))
    for call in itertools.count():
        found, was_interrupted = interrupted_at(call, build(path))
        assert ids(found) == [0, 1, 3, 4, 5], call
        if not was_interrupted:
            break
    assert call > 0


def test_the_first_batch_of_a_process_runs_no_python_on_its_way_to_numpy(tmp_path):
    put(tmp_path / "data", examples(4))
    code = """
        import sys, tfrio
        spec = {"id": tfrio.FixedLenFeature([], tfrio.int64), "blob": tfrio.VarLenFeature(tfrio.string)}
        batches, events = iter(tfrio.TFRecordDataset("data").parse(spec).batch(2)), []
        sys.setprofile(lambda frame, event, _: events.append(event))
        next(batches)
        sys.setprofile(None)
        assert "call" not in events
    """
    assert (result := run(code, tmp_path)).returncode == 0, result.stderr.decode()


def test_an_interrupted_generator_does_not_look_finished():
    def numbers():
        yield 1
        raise KeyboardInterrupt

    iterator = iter(Dataset.from_generator(numbers))
    with contextlib.suppress(KeyboardInterrupt):
        list(iterator)
    with pytest.raises(FailedPreconditionError, match="generator was interrupted"):
        next(iterator)


def test_restored_seeds_serve_later_passes_and_the_other_side_of_a_split():
    def split():
        fixed = Dataset.range(40).shuffle(40, reshuffle_each_iteration=False)
        return fixed.skip(10).shuffle(5), fixed.take(10)

    (training, held_out), (restarted, its_held_out) = split(), split()
    next(before := iter(training))
    (after := iter(restarted)).load_state_dict(before.state_dict())
    assert list(after) == list(before) and list(restarted) == list(training) and list(its_held_out) == list(held_out)


def test_a_cache_that_was_filled_under_other_seeds_is_filled_again():
    first, second = (Dataset.range(40).shuffle(40).cache() for _ in range(2))
    head = list(itertools.islice(before := iter(first), 15))
    list(second)
    (after := iter(second)).load_state_dict(before.state_dict())
    assert head + list(after) == list(first) == list(second)


def test_a_count_follows_the_files(tmp_path):
    path = put(tmp_path / "data", examples(10))
    filtered, opened = TFRecordDataset(path).filter(bool), TFRecordDataset(Dataset.from_tensor_slices([path]))
    assert filtered.count() == len(filtered) == opened.count() == 10
    put(tmp_path / "data", examples(20))
    assert filtered.cardinality() < 0 and filtered.count() == len(filtered) == opened.count() == 20
