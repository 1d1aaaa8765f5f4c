import pytest

from kit.consoles import Visitor, chromium, console_in, console_of


@pytest.fixture
def console(tmp_path):
    with console_in(tmp_path) as console:
        yield console


@pytest.fixture
def reviewing_console(node):
    """The console of a simulated node that holds every result for review."""
    node.route(review=True)
    with console_of(node) as console:
        yield console


@pytest.fixture
def stranger(console):
    with Visitor(console.url) as visitor:
        yield visitor


@pytest.fixture
def admin(console):
    with Visitor(console.url) as visitor:
        assert visitor.log_in().ok
        yield visitor


@pytest.fixture
def reviewer(console):
    with Visitor(console.url) as visitor:
        assert visitor.log_in(name="rita").ok
        yield visitor


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser
