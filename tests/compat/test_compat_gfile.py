import pytest

import tfrio.compat as tf

gfile = tf.io.gfile


@pytest.mark.parametrize("scheme", ["", "memory://"])
def test_files_and_folders(scheme, tmp_path):
    folder = gfile.join(f"{scheme}{tmp_path}", "a", "b")
    first, second, third = (gfile.join(folder, name) for name in ("1.txt", "2.txt", "3.dat"))
    gfile.makedirs(folder)
    with gfile.GFile(first, "w") as file:
        file.write("é\r\n")
        file.write(b"two")
    gfile.copy(first, second)
    with pytest.raises(tf.errors.AlreadyExistsError):
        gfile.rename(first, second)
    gfile.rename(second, third)
    with gfile.GFile(third) as file:
        assert file.readlines() == ["é\n", "two"]
    assert tf.io.read_file(first).numpy() == "é\r\ntwo".encode()
    assert (gfile.glob(f"{folder}/*.txt"), sorted(gfile.listdir(folder))) == ([first], ["1.txt", "3.dat"])
    assert (gfile.stat(first).length, gfile.isdir(folder), gfile.isdir(first)) == (7, True, False)
    gfile.remove(first)
    with pytest.raises(tf.errors.NotFoundError):
        gfile.GFile(first).read()
    gfile.rmtree(folder)
    assert not gfile.exists(third)


def test_a_wildcard_in_the_first_part_gives_paths_from_the_dot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cats").mkdir()
    (tmp_path / "cats" / "1.jpg").touch()
    assert gfile.glob(["c*/*.jpg", "cats/*.jpg", "cats"]) == ["./cats/1.jpg", "cats/1.jpg", "cats"]
