import pytest

from holdtrue import HoldtrueError


@pytest.fixture
def write(folder):
    def written(name, text):
        (folder / name).write_bytes(text.encode())
        return name

    return written


@pytest.fixture
def refusal():
    """The message with which a call is refused."""

    def message(function, *arguments, **options):
        with pytest.raises(HoldtrueError) as caught:
            function(*arguments, **options)
        return str(caught.value)

    return message
