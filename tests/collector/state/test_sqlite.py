from toolreel.state.database import Database


def test_git_ignores_a_new_state_folder_but_not_one_that_the_user_made(tmp_path):
    for folder in (tmp_path / "new", tmp_path):
        with Database(str(folder)).transaction():
            pass
    assert (tmp_path / "new" / ".gitignore").read_text() == "*\n"
    assert not (tmp_path / ".gitignore").exists()
