from main import run


def test_mean_and_spread() -> None:
    assert run(values=[1, 2, 3]) == {"mean": 2, "spread": 1}
