from qdmr_jax.io.split_files import find_splits


def test_any_readable_table_is_a_split_but_a_plain_one_comes_first(tmp_path):
    for name in ("train.xlsx", "train.csv", "Dev.jsonl.gz"):
        (tmp_path / name).touch()
    assert [path.name for path in find_splits(tmp_path).values()] == ["train.csv", "Dev.jsonl.gz"]
