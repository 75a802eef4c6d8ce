"""With no key pressed at 80x24, the footer names the line that was made slow."""
import pytest

from support.planted import plant, programs
from support.screen import explorer


@pytest.mark.slow
@pytest.mark.parametrize("source", programs(), ids=lambda path: path.name)
def test_the_first_screen_names_the_planted_line(source, tmp_path):
    planted = plant(source, tmp_path)
    with explorer(planted.recording, cwd=tmp_path) as screen:
        screen.settle()
        assert planted.answer in screen.line(screen.find("───")[0] + 1), screen.text
        assert "hot" in screen.cursor
