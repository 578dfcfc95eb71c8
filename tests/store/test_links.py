from robot_flywheel.store.local import LocalStore


def test_a_linked_folder_is_listed_and_a_loop_is_not_followed(tmp_path):
    (tmp_path / "nas").mkdir()
    (tmp_path / "nas/a.csv").write_text("a")
    (tmp_path / "store/inbox").mkdir(parents=True)
    (tmp_path / "store/inbox/linked").symlink_to(tmp_path / "nas")
    (tmp_path / "nas/again").symlink_to(tmp_path / "nas")
    assert [one.key for one in LocalStore(tmp_path / "store").list()] == ["inbox/linked/a.csv"]
