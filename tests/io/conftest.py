import pytest

from plant3d import read


@pytest.fixture
def read_content(tmp_path):
    """Read text or bytes as if they were a file of the given name."""

    def read_as(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read(tmp_path / name, **options)

    return read_as
