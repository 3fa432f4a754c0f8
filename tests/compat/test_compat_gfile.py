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


@pytest.mark.parametrize("scheme", ["", "memory://"])
def test_walking_appending_and_seeking(scheme, tmp_path):
    top = f"{scheme}{tmp_path}"
    gfile.makedirs(f"{top}/a")
    for mode in "wa":
        with gfile.GFile(f"{top}/a/text", mode) as file:
            file.write(mode * 2)
    with gfile.GFile(f"{top}/a/text") as file:
        file.seek(1)
        assert (file.read(), file.tell(), file.size()) == ("waa", 4, 4)
    folders = [(top, ["a"], []), (f"{top}/a", [], ["text"])]
    assert list(gfile.walk(top)) == list(gfile.walk(top, topdown=False))[::-1] == folders
    assert list(gfile.walk(f"{top}/none")) == []
    for ask in (gfile.listdir, gfile.stat, gfile.remove):
        with pytest.raises(tf.errors.NotFoundError):
            ask(f"{top}/none")


def test_a_wildcard_in_the_first_part_gives_paths_from_the_dot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cats").mkdir()
    (tmp_path / "cats" / "1.jpg").touch()
    assert gfile.glob(["c*/*.jpg", "cats/*.jpg", "cats"]) == ["./cats/1.jpg", "cats/1.jpg", "cats"]
